// Stencils, convolutions and pooling.
#include <float.h>

#define RADIUS 4
#define TILE 16

__constant__ float taps[33];
__constant__ float filter[5][5];

// A box blur on bytes.
extern "C" __global__ void box_blur(const unsigned char *in, unsigned char *out, int width,
                                    int height, int radius) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (col >= width || row >= height) return;
    int sum = 0, count = 0;
    for (int r = row - radius; r <= row + radius; r++)
        for (int c = col - radius; c <= col + radius; c++)
            if (r >= 0 && r < height && c >= 0 && c < width) {
                sum += in[r * width + c];
                count++;
            }
    out[row * width + col] = sum / count;
}

// A 1D stencil with a halo in dynamic shared memory. The input is padded by RADIUS at both ends.
extern "C" __global__ void stencil1d_shared(const float *in, float *out) {
    extern __shared__ float line[];
    int g = blockIdx.x * blockDim.x + threadIdx.x + RADIUS;
    int l = threadIdx.x + RADIUS;
    line[l] = in[g];
    if (threadIdx.x < RADIUS) {
        line[l - RADIUS] = in[g - RADIUS];
        line[l + blockDim.x] = in[g + blockDim.x];
    }
    __syncthreads();
    float sum = 0.0f;
    for (int o = -RADIUS; o <= RADIUS; o++) sum += line[l + o];
    out[g - RADIUS] = sum;
}

// One Jacobi sweep of the five-point stencil.
extern "C" __global__ void jacobi2d(const float *in, float *out, int nx, int ny) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x > 0 && x < nx - 1 && y > 0 && y < ny - 1) {
        int i = y * nx + x;
        out[i] = 0.25f * (in[i - 1] + in[i + 1] + in[i - nx] + in[i + nx]);
    }
}

// The heat equation through a shared tile, whose edge threads fetch the halo.
extern "C" __global__ void heat2d_shared(const float *__restrict__ in, float *__restrict__ out,
                                         int nx, int ny, float alpha) {
    __shared__ float s[TILE + 2][TILE + 2];
    int tx = threadIdx.x + 1, ty = threadIdx.y + 1;
    int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
    int i = y * nx + x;
    if (x < nx && y < ny) {
        s[ty][tx] = in[i];
        if (tx == 1 && x > 0) s[ty][0] = in[i - 1];
        if (tx == TILE && x < nx - 1) s[ty][TILE + 1] = in[i + 1];
        if (ty == 1 && y > 0) s[0][tx] = in[i - nx];
        if (ty == TILE && y < ny - 1) s[TILE + 1][tx] = in[i + nx];
    }
    __syncthreads();
    if (x > 0 && x < nx - 1 && y > 0 && y < ny - 1)
        out[i] = s[ty][tx] + alpha * (s[ty][tx - 1] + s[ty][tx + 1] + s[ty - 1][tx] +
                                      s[ty + 1][tx] - 4.0f * s[ty][tx]);
}

// The seven-point Laplacian, one point a thread.
extern "C" __global__ void laplace3d(const float *in, float *out, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x < 1 || y < 1 || z < 1 || x >= n - 1 || y >= n - 1 || z >= n - 1) return;
    int i = (z * n + y) * n + x;
    out[i] = in[i - 1] + in[i + 1] + in[i - n] + in[i + n] + in[i - n * n] + in[i + n * n] -
             6.0f * in[i];
}

// The same in double precision, marching along z with three planes in registers.
extern "C" __global__ void laplace3d_march(const double *__restrict__ in, double *__restrict__ out,
                                           int nx, int ny, int nz) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < 1 || y < 1 || x >= nx - 1 || y >= ny - 1) return;
    int plane = nx * ny, i = y * nx + x + plane;
    double below = in[i - plane], here = in[i];
    for (int z = 1; z < nz - 1; z++, i += plane) {
        double above = in[i + plane];
        out[i] = in[i - 1] + in[i + 1] + in[i - nx] + in[i + nx] + below + above - 6.0 * here;
        below = here;
        here = above;
    }
}

// A 1D convolution with its taps in constant memory.
extern "C" __global__ void conv1d_constant(const float *in, float *out, int n, int width) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float sum = 0.0f;
    for (int j = 0; j < width; j++) {
        int k = i - width / 2 + j;
        if (k >= 0 && k < n) sum += in[k] * taps[j];
    }
    out[i] = sum;
}

// A 5x5 convolution with a constant filter and clamped edges.
extern "C" __global__ void conv2d_constant(const float *__restrict__ in, float *__restrict__ out,
                                           int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    float sum = 0.0f;
    for (int r = 0; r < 5; r++)
        for (int c = 0; c < 5; c++) {
            int yy = min(max(y + r - 2, 0), height - 1);
            int xx = min(max(x + c - 2, 0), width - 1);
            sum += in[yy * width + xx] * filter[r][c];
        }
    out[y * width + x] = sum;
}

// A direct NCHW convolution with no padding, its flat index split by division.
extern "C" __global__ void conv_direct(const float *in, const float *weight, float *out, int batch,
                                       int cin, int cout, int size, int k) {
    int o = size - k + 1;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= batch * cout * o * o) return;
    int x = i % o, y = i / o % o, m = i / (o * o) % cout, b = i / (o * o * cout);
    float sum = 0.0f;
    for (int c = 0; c < cin; c++)
        for (int p = 0; p < k; p++)
            for (int q = 0; q < k; q++)
                sum += in[((b * cin + c) * size + y + p) * size + x + q] *
                       weight[((m * cin + c) * k + p) * k + q];
    out[i] = sum;
}

// Max pooling over square planes.
extern "C" __global__ void max_pool(const float *in, float *out, int planes, int size, int window,
                                    int stride) {
    int o = (size - window) / stride + 1;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= planes * o * o) return;
    int x = i % o, y = i / o % o, plane = i / o / o;
    float best = -FLT_MAX;
    for (int p = 0; p < window; p++)
        for (int q = 0; q < window; q++)
            best = fmaxf(best, in[(plane * size + y * stride + p) * size + x * stride + q]);
    out[i] = best;
}

// Unfolds the k x k patches of a zero-padded image into columns.
extern "C" __global__ void im2col(const float *image, float *columns, int channels, int size,
                                  int k) {
    int pixels = size * size;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < channels * pixels;
         i += gridDim.x * blockDim.x) {
        int x = i % size, y = i / size % size, c = i / pixels;
        float *column = columns + c * k * k * pixels + y * size + x;
        for (int p = 0; p < k; p++)
            for (int q = 0; q < k; q++) {
                int yy = y + p - k / 2, xx = x + q - k / 2;
                bool inside = yy >= 0 && xx >= 0 && yy < size && xx < size;
                *column = inside ? image[c * pixels + yy * size + xx] : 0.0f;
                column += pixels;
            }
    }
}
