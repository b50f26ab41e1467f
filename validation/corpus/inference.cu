// Softmax, normalisation and attention.
#include <cuda_fp16.h>
#include <math.h>
#include <stdint.h>

__device__ inline float warp_sum(float v) {
    for (int mask = 16; mask > 0; mask >>= 1) v += __shfl_xor_sync(0xffffffff, v, mask);
    return v;
}

__device__ inline float warp_max(float v) {
    for (int mask = 16; mask > 0; mask >>= 1) v = fmaxf(v, __shfl_xor_sync(0xffffffff, v, mask));
    return v;
}

template <bool MAX> __device__ float block_reduce(float v) {
    __shared__ float partial[32];
    int lane = threadIdx.x % 32;
    v = MAX ? warp_max(v) : warp_sum(v);
    __syncthreads();
    if (lane == 0) partial[threadIdx.x / 32] = v;
    __syncthreads();
    v = lane < blockDim.x / 32 ? partial[lane] : MAX ? -INFINITY : 0.0f;
    return MAX ? warp_max(v) : warp_sum(v);
}

// Softmax in three passes, one thread a row.
extern "C" __global__ void softmax_thread(const float *in, float *out, int rows, int cols) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    const float *x = in + row * cols;
    float top = -INFINITY, sum = 0.0f;
    for (int j = 0; j < cols; j++) top = fmaxf(top, x[j]);
    for (int j = 0; j < cols; j++) sum += expf(x[j] - top);
    for (int j = 0; j < cols; j++) out[row * cols + j] = expf(x[j] - top) / sum;
}

// Online softmax, one warp a row.
extern "C" __global__ void softmax_online(const float *__restrict__ in, float *__restrict__ out,
                                          int rows, int cols) {
    int row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32, lane = threadIdx.x % 32;
    if (row >= rows) return;
    const float *x = in + (size_t)row * cols;
    float top = -INFINITY, sum = 0.0f;
    for (int j = lane; j < cols; j += 32) {
        float next = fmaxf(top, x[j]);
        sum = sum * __expf(top - next) + __expf(x[j] - next);
        top = next;
    }
    float row_top = warp_max(top);
    float inverse = 1.0f / warp_sum(sum * __expf(top - row_top));
    for (int j = lane; j < cols; j += 32)
        out[(size_t)row * cols + j] = __expf(x[j] - row_top) * inverse;
}

// Softmax in three passes, one block a row, rescaling its output in place.
extern "C" __global__ void softmax_block(const float *in, float *out, int cols) {
    const float *x = in + (size_t)blockIdx.x * cols;
    float *y = out + (size_t)blockIdx.x * cols;
    float top = -INFINITY, sum = 0.0f;
    for (int j = threadIdx.x; j < cols; j += blockDim.x) top = fmaxf(top, x[j]);
    top = block_reduce<true>(top);
    for (int j = threadIdx.x; j < cols; j += blockDim.x) {
        float e = expf(x[j] - top);
        y[j] = e;
        sum += e;
    }
    sum = block_reduce<false>(sum);
    for (int j = threadIdx.x; j < cols; j += blockDim.x) y[j] /= sum;
}

// Layer normalisation, one block a row, reading the row three times.
extern "C" __global__ void layernorm(const float *__restrict__ in, const float *__restrict__ gamma,
                                     const float *__restrict__ beta, float *__restrict__ out,
                                     int cols, float eps) {
    const float *x = in + (size_t)blockIdx.x * cols;
    float sum = 0.0f, squares = 0.0f;
    for (int j = threadIdx.x; j < cols; j += blockDim.x) sum += x[j];
    float mean = block_reduce<false>(sum) / cols;
    for (int j = threadIdx.x; j < cols; j += blockDim.x) squares += (x[j] - mean) * (x[j] - mean);
    float scale = rsqrtf(block_reduce<false>(squares) / cols + eps);
    for (int j = threadIdx.x; j < cols; j += blockDim.x)
        out[(size_t)blockIdx.x * cols + j] = (x[j] - mean) * scale * gamma[j] + beta[j];
}

// RMS normalisation in half precision, one block a row.
extern "C" __global__ void rmsnorm_half(const half *in, const half *weight, half *out, int cols,
                                        float eps) {
    float squares = 0.0f;
    for (int j = threadIdx.x; j < cols; j += blockDim.x) {
        float x = __half2float(in[blockIdx.x * cols + j]);
        squares += x * x;
    }
    float scale = rsqrtf(block_reduce<false>(squares) / cols + eps);
    for (int j = threadIdx.x; j < cols; j += blockDim.x) {
        float x = __half2float(in[blockIdx.x * cols + j]);
        out[blockIdx.x * cols + j] = __float2half(x * scale) * weight[j];
    }
}

// Rotary embedding in place, one block a token, with the angles computed as it goes.
extern "C" __global__ void rope(float *q, int heads, int dim, float theta) {
    int position = blockIdx.x;
    for (int i = threadIdx.x; i < heads * dim / 2; i += blockDim.x) {
        int pair = i % (dim / 2);
        float angle = position * powf(theta, -2.0f * pair / dim);
        float c = cosf(angle), s = sinf(angle);
        float *p = q + (size_t)position * heads * dim + 2 * i;
        float a = p[0], b = p[1];
        p[0] = a * c - b * s;
        p[1] = a * s + b * c;
    }
}

// Quantises each row to INT8 by its largest magnitude.
extern "C" __global__ void quantize_rows(const float *__restrict__ in, int8_t *__restrict__ out,
                                         float *__restrict__ scales, int cols) {
    size_t base = (size_t)blockIdx.x * cols;
    float top = 1e-8f;
    for (int j = threadIdx.x; j < cols; j += blockDim.x) top = fmaxf(top, fabsf(in[base + j]));
    top = block_reduce<true>(top);
    if (threadIdx.x == 0) scales[blockIdx.x] = top / 127.0f;
    float inverse = 127.0f / top;
    for (int j = threadIdx.x; j < cols; j += blockDim.x)
        out[base + j] = (int8_t)__float2int_rn(in[base + j] * inverse);
}

// Causal attention scores, one thread each. The upper triangle does no work.
extern "C" __global__ void causal_scores(const float *q, const float *k, float *scores, int length,
                                         int dim) {
    int key = blockIdx.x * blockDim.x + threadIdx.x;
    int query = blockIdx.y * blockDim.y + threadIdx.y;
    if (key >= length || query >= length) return;
    int head = blockIdx.z * length;
    float score = -1e30f;
    if (key <= query) {
        score = 0.0f;
        for (int d = 0; d < dim; d++) score += q[(head + query) * dim + d] * k[(head + key) * dim + d];
        score *= rsqrtf((float)dim);
    }
    scores[(size_t)(head + query) * length + key] = score;
}

#define HEAD 64
#define KEYS 32

// Flash-style attention: one query a thread, with tiles of keys and values in shared memory.
extern "C" __global__ void flash_attention(const float *__restrict__ q, const float *__restrict__ k,
                                           const float *__restrict__ v, float *__restrict__ out,
                                           int length, float scale) {
    __shared__ float ks[KEYS][HEAD], vs[KEYS][HEAD];
    size_t base = (size_t)blockIdx.y * length * HEAD;
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    float query[HEAD], acc[HEAD], top = -INFINITY, sum = 0.0f;
#pragma unroll
    for (int d = 0; d < HEAD; d++) {
        query[d] = q[base + row * HEAD + d] * scale;
        acc[d] = 0.0f;
    }
    for (int start = 0; start < length; start += KEYS) {
        for (int i = threadIdx.x; i < KEYS * HEAD; i += blockDim.x) {
            ks[i / HEAD][i % HEAD] = k[base + start * HEAD + i];
            vs[i / HEAD][i % HEAD] = v[base + start * HEAD + i];
        }
        __syncthreads();
        for (int j = 0; j < KEYS; j++) {
            float score = 0.0f;
#pragma unroll
            for (int d = 0; d < HEAD; d++) score += query[d] * ks[j][d];
            float next = fmaxf(top, score);
            float fade = __expf(top - next), p = __expf(score - next);
            sum = sum * fade + p;
            top = next;
#pragma unroll
            for (int d = 0; d < HEAD; d++) acc[d] = acc[d] * fade + p * vs[j][d];
        }
        __syncthreads();
    }
#pragma unroll
    for (int d = 0; d < HEAD; d++) out[base + row * HEAD + d] = acc[d] / sum;
}

// Attention for one new token, one block a head, with the scores in dynamic shared memory.
extern "C" __global__ void decode_attention(const half *__restrict__ q, const half *__restrict__ k,
                                            const half *__restrict__ v, half *__restrict__ out,
                                            int length, int dim, float scale) {
    extern __shared__ float scores[];
    size_t base = (size_t)blockIdx.x * length * dim;
    int lane = threadIdx.x % 32;
    for (int t = threadIdx.x / 32; t < length; t += blockDim.x / 32) {
        float dot = 0.0f;
        for (int d = lane; d < dim; d += 32)
            dot += __half2float(q[blockIdx.x * dim + d]) * __half2float(k[base + t * dim + d]);
        dot = warp_sum(dot);
        if (lane == 0) scores[t] = dot * scale;
    }
    __syncthreads();
    float top = -INFINITY, sum = 0.0f;
    for (int t = threadIdx.x; t < length; t += blockDim.x) top = fmaxf(top, scores[t]);
    top = block_reduce<true>(top);
    for (int t = threadIdx.x; t < length; t += blockDim.x) {
        scores[t] = __expf(scores[t] - top);
        sum += scores[t];
    }
    sum = block_reduce<false>(sum);
    for (int d = threadIdx.x; d < dim; d += blockDim.x) {
        float acc = 0.0f;
        for (int t = 0; t < length; t++) acc += scores[t] * __half2float(v[base + t * dim + d]);
        out[blockIdx.x * dim + d] = __float2half(acc / sum);
    }
}
