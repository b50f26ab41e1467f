// Atomics, gathers, local memory and serial chains.
#include <cuda_fp16.h>

// A histogram by global atomics.
extern "C" __global__ void histogram_global(const int *values, unsigned *bins, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(&bins[values[i]], 1u);
}

// A histogram of bytes, privatised in shared memory.
extern "C" __global__ void histogram_shared(const unsigned char *data, unsigned *bins, int n) {
    __shared__ unsigned local[256];
    for (int b = threadIdx.x; b < 256; b += blockDim.x) local[b] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
        atomicAdd(&local[data[i]], 1u);
    __syncthreads();
    for (int b = threadIdx.x; b < 256; b += blockDim.x) atomicAdd(&bins[b], local[b]);
}

// Looks up one row of a table for each block.
extern "C" __global__ void embedding(const int *__restrict__ tokens, const half *__restrict__ table,
                                     half *__restrict__ out, int dim) {
    const half *row = table + (size_t)tokens[blockIdx.x] * dim;
    for (int d = threadIdx.x; d < dim; d += blockDim.x) out[(size_t)blockIdx.x * dim + d] = row[d];
}

// A random gather.
extern "C" __global__ void gather(const float *table, const int *index, float *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = table[index[i]];
}

// Every thread adds to one float.
extern "C" __global__ void atomic_one_address(const float *in, float *total, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(total, in[i]);
}

// A bias gradient: neighbouring threads add to neighbouring addresses.
extern "C" __global__ void atomic_spread(const float *grad, float *sums, int n, int cols) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(&sums[i % cols], grad[i]);
}

// A delay line in a local array that is indexed at run time.
extern "C" __global__ void local_ring(const float *in, float *out, int n, int steps, int delay) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float ring[32];
    for (int j = 0; j < 32; j++) ring[j] = 0.0f;
    float y = 0.0f;
    for (int t = 0; t < steps; t++) {
        y = in[t * n + i] + 0.5f * ring[(t + 32 - delay) % 32];
        ring[t % 32] = y;
    }
    out[i] = y;
}

// Holds 48 values under a bound of 32 registers, and so spills.
extern "C" __global__ void __launch_bounds__(256, 8)
    spilling(const float *in, float *out, int n, int rounds) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float v[48];
#pragma unroll
    for (int j = 0; j < 48; j++) v[j] = in[j * n + i];
    for (int r = 0; r < rounds; r++) {
#pragma unroll
        for (int j = 0; j < 48; j++) v[j] = 0.5f * v[j] + 0.4f * v[(j + 7) % 48];
    }
#pragma unroll
    for (int j = 0; j < 48; j++) out[j * n + i] = v[j];
}

// An exponential moving average along each thread's own row.
extern "C" __global__ void moving_average(const float *in, float *out, int rows, int length,
                                          float alpha) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float state = 0.0f;
    for (int t = 0; t < length; t++) {
        state = alpha * in[row * length + t] + (1.0f - alpha) * state;
        out[row * length + t] = state;
    }
}

// A gated linear recurrence, one channel a thread, with time as the slow axis.
extern "C" __global__ void gated_recurrence(const float *__restrict__ gate,
                                            const float *__restrict__ x, float *__restrict__ h,
                                            int channels, int steps) {
    int c = blockIdx.x * blockDim.x + threadIdx.x;
    if (c >= channels) return;
    float state = 0.0f;
    for (int t = 0; t < steps; t++) {
        state = gate[t * channels + c] * state + x[t * channels + c];
        h[t * channels + c] = state;
    }
}
