// Streaming kernels: each element is touched once.
#include <cuda_fp16.h>
#include <stdint.h>

// y = a x + y, one element a thread.
extern "C" __global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}

// A grid-stride copy with a 64-bit index.
extern "C" __global__ void copy_grid_stride(const float *in, float *out, size_t n) {
    size_t stride = (size_t)gridDim.x * blockDim.x;
    for (size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride)
        out[i] = in[i];
}

// A grid-stride copy, 16 bytes at a time.
extern "C" __global__ void copy_float4(const float4 *__restrict__ in, float4 *__restrict__ out,
                                       int n4) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n4; i += gridDim.x * blockDim.x)
        out[i] = in[i];
}

// A copy that starts off a sector boundary.
extern "C" __global__ void copy_offset(const float *in, float *out, int n, int offset) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    out[i + offset] = in[i + offset];
}

// Interleaved RGB bytes to grey.
extern "C" __global__ void rgb_to_grey(const unsigned char *rgb, unsigned char *grey, int width,
                                       int height) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (col < width && row < height) {
        int i = row * width + col;
        grey[i] = 0.21f * rgb[3 * i] + 0.71f * rgb[3 * i + 1] + 0.07f * rgb[3 * i + 2];
    }
}

struct Particle {
    float x, y, z, vx, vy, vz, mass;
};

// An array of structures, updated in place.
extern "C" __global__ void move_particles(Particle *p, int n, float dt) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        p[i].x += p[i].vx * dt;
        p[i].y += p[i].vy * dt;
        p[i].z += p[i].vz * dt;
    }
}

// A matrix sum with x running down the rows, so that nothing coalesces.
extern "C" __global__ void matrix_add_swapped(const float *a, const float *b, float *c, int rows,
                                              int cols) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    int col = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < rows && col < cols) c[row * cols + col] = a[row * cols + col] + b[row * cols + col];
}

// Bias and the tanh form of GELU.
extern "C" __global__ void bias_gelu(const float *__restrict__ in, const float *__restrict__ bias,
                                     float *__restrict__ out, int n, int cols) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        float x = in[i] + bias[i % cols];
        out[i] = 0.5f * x * (1.0f + tanhf(0.7978845608f * (x + 0.044715f * x * x * x)));
    }
}

// SwiGLU in half precision, one block a token.
extern "C" __global__ void silu_mul(const half *__restrict__ in, half *__restrict__ out, int d) {
    const int64_t token = blockIdx.x;
    for (int64_t i = threadIdx.x; i < d; i += blockDim.x) {
        float gate = __half2float(in[token * 2 * d + i]);
        float up = __half2float(in[token * 2 * d + d + i]);
        out[token * d + i] = __float2half(gate / (1.0f + expf(-gate)) * up);
    }
}

// Each thread sums its own contiguous chunk of two vectors, as CPU threads would.
extern "C" __global__ void add_chunked(const float *a, const float *b, float *c, int n, int chunk) {
    int start = (blockIdx.x * blockDim.x + threadIdx.x) * chunk;
    int end = min(start + chunk, n);
    for (int i = start; i < end; i++) c[i] = a[i] + b[i];
}

// NCHW to NHWC through a padded tile, one image for each grid z.
extern "C" __global__ void nchw_to_nhwc(const half *in, half *out, int channels, int pixels) {
    __shared__ half tile[32][33];
    size_t image = (size_t)blockIdx.z * channels * pixels;
    int p = blockIdx.x * 32 + threadIdx.x;
    for (int j = threadIdx.y; j < 32; j += blockDim.y) {
        int c = blockIdx.y * 32 + j;
        if (p < pixels && c < channels) tile[j][threadIdx.x] = in[image + c * pixels + p];
    }
    __syncthreads();
    int c = blockIdx.y * 32 + threadIdx.x;
    for (int j = threadIdx.y; j < 32; j += blockDim.y) {
        p = blockIdx.x * 32 + j;
        if (p < pixels && c < channels) out[image + p * channels + c] = tile[threadIdx.x][j];
    }
}
