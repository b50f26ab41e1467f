// Small kernels that each isolate one mechanism of the card.

__device__ unsigned mix(unsigned x) {
    x *= 0x9E3779B1u;
    x ^= x >> 15;
    x *= 0x85EBCA77u;
    return x ^ x >> 13;
}

// Every lane adds to a random one of `bins` words, which lie `pitch` words apart.
extern "C" __global__ void atomic_random(float *sums, int bins, int pitch) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd(sums + (mix(i) & bins - 1) * pitch, 1e-6f);
}

// The first `lanes` lanes of each warp add to neighbouring words.
extern "C" __global__ void atomic_rows(float *sums, int bins, int lanes) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i % 32 < lanes) atomicAdd(sums + (i & bins - 1), 1e-6f);
}

// Shared atomics on floats, which the assembler makes a loop of.
extern "C" __global__ void atomic_shared_float(float *out, int bins, int count) {
    __shared__ float sums[1024];
    for (int j = threadIdx.x; j < 1024; j += blockDim.x) sums[j] = 0;
    __syncthreads();
    for (int j = 0; j < count; ++j) atomicAdd(sums + (threadIdx.x + j & bins - 1), 1.f);
    __syncthreads();
    if (threadIdx.x == 0) out[blockIdx.x] = sums[0];
}

// Shared atomics on integers.
extern "C" __global__ void atomic_shared_int(int *out, int bins, int count) {
    __shared__ int sums[1024];
    for (int j = threadIdx.x; j < 1024; j += blockDim.x) sums[j] = 0;
    __syncthreads();
    for (int j = 0; j < count; ++j) atomicAdd(sums + (threadIdx.x + j & bins - 1), threadIdx.x);
    __syncthreads();
    if (threadIdx.x == 0) out[blockIdx.x] = sums[0];
}

// Stores that leave part of each sector as it was.
extern "C" __global__ void strided_write(float *out, int stride) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i * stride] = i;
}

// Each thread fills its own record, one word at a time.
extern "C" __global__ void record_write(float *out, int words) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int j = 0; j < words; ++j) out[i * words + j] = j;
}

// Each thread adds up its own record.
extern "C" __global__ void record_read(const float *in, float *out, int words) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int j = 0; j < words; ++j) sum += in[i * words + j];
    out[i] = sum;
}

// One load in flight for each thread. Dynamic shared memory sets the occupancy.
extern "C" __global__ void copy_one(const float *in, float *out) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[i];
}

// Four loads in flight for each thread.
extern "C" __global__ void copy_four(const float *__restrict__ in, float *__restrict__ out) {
    size_t i = blockIdx.x * blockDim.x * 4 + threadIdx.x;
    for (int j = 0; j < 4; ++j) out[i + j * blockDim.x] = in[i + j * blockDim.x];
}

// One load in flight, in a loop that is not unrolled.
extern "C" __global__ void sum_serial(const float *in, float *out, int n) {
    int first = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
#pragma unroll 1
    for (int i = first; i < n; i += gridDim.x * blockDim.x) sum += in[i];
    out[first] = sum;
}

// Adds to global memory inside the loop, as a first matmul often does.
extern "C" __global__ void accumulate_in_memory(const float *a, const float *b, float *c, int n) {
    int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    c[row * n + col] = 0;
    for (int k = 0; k < n; ++k) c[row * n + col] += a[row * n + k] * b[k * n + col];
}

__constant__ float table[1024];

// Lanes read `distinct` different constants at once.
extern "C" __global__ void constant_lanes(float *out, int distinct, int count) {
    float sum = 0;
    for (int j = 0; j < count; ++j) sum += table[(threadIdx.x & distinct - 1) + j & 255];
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

// A local array that stays in L1.
extern "C" __global__ void local_small(float *out, int step, int count) {
    float own[16];
    for (int j = 0; j < 16; ++j) own[j] = j;
    for (int j = 0; j < count; ++j) own[j + step * threadIdx.x & 15] += 1;
    out[blockIdx.x * blockDim.x + threadIdx.x] = own[step & 15];
}

// A chain of special functions.
extern "C" __global__ void special_chain(float *out, int count) {
    float x = threadIdx.x;
    for (int j = 0; j < count; ++j) x = __sinf(x) + 0.5f;
    out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

// A chain of double multiply-adds.
extern "C" __global__ void double_chain(float *out, int count) {
    double x = threadIdx.x;
    for (int j = 0; j < count; ++j) x = x * 0.999 + 0.5;
    out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

// Conversions to double and back.
extern "C" __global__ void convert_chain(float *out, int count) {
    float x = threadIdx.x;
    for (int j = 0; j < count; ++j) x = x * 0.999 + 0.5;
    out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

// A chain of shuffles.
extern "C" __global__ void shuffle_chain(float *out, int count) {
    float x = threadIdx.x;
    for (int j = 0; j < count; ++j) x = 0.5f * (x + __shfl_xor_sync(~0u, x, 1));
    out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

// Independent multiply-adds, which can fill the FP32 pipe.
extern "C" __global__ void fma_parallel(float *out, float scale, int count) {
    float x[8], sum = 0;
    for (int c = 0; c < 8; ++c) x[c] = threadIdx.x + c;
    for (int j = 0; j < count; ++j)
        for (int c = 0; c < 8; ++c) x[c] = x[c] * scale + 0.5f;
    for (int c = 0; c < 8; ++c) sum += x[c];
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

// Shared loads that are predicated off in all warps but the first `warps`.
extern "C" __global__ void shared_skipped(float *out, int warps, int count) {
    __shared__ volatile float cells[1024];
    cells[threadIdx.x] = threadIdx.x;
    __syncthreads();
    float sum = 0;
    for (int j = 0; j < count; ++j)
        if (threadIdx.x / 32 + (j >> 20) < warps) sum += cells[threadIdx.x];
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

// Lanes of a warp take `ways` different paths.
extern "C" __global__ void divergent_paths(float *out, int ways, int count) {
    float x = threadIdx.x;
    for (int j = 0; j < count; ++j) {
        int way = (threadIdx.x + j) % ways;
        if (way == 0) x = sqrtf(x + 2);
        else if (way == 1) x = 3 / (x + 1);
        else x = logf(x + 3);
    }
    out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}
