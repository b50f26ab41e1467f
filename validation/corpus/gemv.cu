// Matrix-vector products, as in decoding.
#include <cuda_fp16.h>
#include <stdint.h>

template <typename T> __device__ __forceinline__ T warp_sum(T v) {
#pragma unroll
    for (int mask = 16; mask > 0; mask >>= 1) v += __shfl_xor_sync(0xffffffff, v, mask);
    return v;
}

// One thread a row, so that a warp reads 32 rows at once.
extern "C" __global__ void gemv_thread(const float *a, const float *x, float *y, int rows,
                                       int cols) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < rows) {
        float sum = 0.0f;
        for (int j = 0; j < cols; j++) sum += a[row * cols + j] * x[j];
        y[row] = sum;
    }
}

// One warp a row.
extern "C" __global__ void gemv_warp(const float *__restrict__ a, const float *__restrict__ x,
                                     float *__restrict__ y, int rows, int cols) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    if (row >= rows) return;
    float sum = 0.0f;
    for (int j = lane; j < cols; j += 32) sum += a[(size_t)row * cols + j] * x[j];
    sum = warp_sum(sum);
    if (lane == 0) y[row] = sum;
}

// A column-major matrix, with the columns split over grid y and joined by atomics.
extern "C" __global__ void gemv_columns(const float *a, const float *x, float *y, int rows,
                                        int cols) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    int share = (cols + gridDim.y - 1) / gridDim.y;
    int first = blockIdx.y * share, last = min(first + share, cols);
    float sum = 0.0f;
    for (int j = first; j < last; j++) sum += a[(size_t)j * rows + row] * x[j];
    atomicAdd(&y[row], sum);
}

// Half precision, two values a load, one row for each thread y.
extern "C" __global__ void gemv_half2(const half2 *__restrict__ a, const half2 *__restrict__ x,
                                      half *__restrict__ y, int rows, int pairs) {
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= rows) return;
    float sum = 0.0f;
    for (int j = threadIdx.x; j < pairs; j += 32) {
        float2 p = __half22float2(__hmul2(a[row * pairs + j], x[j]));
        sum += p.x + p.y;
    }
    sum = warp_sum(sum);
    if (threadIdx.x == 0) y[row] = __float2half(sum);
}

// INT8 through dp4a, 16 bytes a load.
extern "C" __global__ void gemv_dp4a(const int8_t *__restrict__ a, const int8_t *__restrict__ x,
                                     const float *__restrict__ scale, float *__restrict__ y,
                                     int rows, int cols) {
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= rows) return;
    const int4 *w = reinterpret_cast<const int4 *>(a + (size_t)row * cols);
    const int4 *v = reinterpret_cast<const int4 *>(x);
    int sum = 0;
    for (int j = threadIdx.x; j < cols / 16; j += 32) {
        int4 p = w[j], q = v[j];
        sum = __dp4a(p.x, q.x, __dp4a(p.y, q.y, __dp4a(p.z, q.z, __dp4a(p.w, q.w, sum))));
    }
    sum = warp_sum(sum);
    if (threadIdx.x == 0) y[row] = sum * scale[row];
}

// Four-bit weights, eight to a word, with a scale for each 128.
extern "C" __global__ void gemv_int4(const uint32_t *__restrict__ packed,
                                     const half *__restrict__ scales, const half *__restrict__ x,
                                     half *__restrict__ y, int rows, int cols) {
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= rows) return;
    int words = cols / 8;
    float sum = 0.0f;
    for (int j = threadIdx.x; j < words; j += 32) {
        uint32_t word = packed[row * words + j];
        float scale = __half2float(scales[row * (cols / 128) + j / 16]);
#pragma unroll
        for (int b = 0; b < 8; b++)
            sum += ((int)(word >> 4 * b & 15) - 8) * scale * __half2float(x[j * 8 + b]);
    }
    sum = warp_sum(sum);
    if (threadIdx.x == 0) y[row] = __float2half(sum);
}
