// Everyday kernels, all held out of the fit. Matrices are row-major; `bt` is B transposed.
#include <cuda_fp16.h>
#include <mma.h>
using namespace nvcuda;

// Streaming through memory.

extern "C" __global__ void stream_triad(double* a, const double* b, const double* c, float scale, size_t n) {
    size_t step = (size_t)gridDim.x * blockDim.x;
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += step) a[i] = b[i] + scale * c[i];
}

// Records of six floats become six planes.
extern "C" __global__ void split_vertices(const float* records, float* planes, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    for (int f = 0; f < 6; ++f) planes[(size_t)f * n + i] = records[(size_t)i * 6 + f];
}

extern "C" __global__ void upsample_bilinear(const float* __restrict__ in, float* __restrict__ out, int h, int w) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= 2 * w || y >= 2 * h) return;
    float sx = fmaxf(0.5f * x - 0.25f, 0.f), sy = fmaxf(0.5f * y - 0.25f, 0.f);
    int x0 = (int)sx, y0 = (int)sy, x1 = min(x0 + 1, w - 1), y1 = min(y0 + 1, h - 1);
    const float* p = in + (size_t)blockIdx.z * h * w;
    float fx = sx - x0, fy = sy - y0;
    float top = (1.f - fx) * p[y0 * w + x0] + fx * p[y0 * w + x1];
    float bottom = (1.f - fx) * p[y1 * w + x0] + fx * p[y1 * w + x1];
    out[((size_t)blockIdx.z * 2 * h + y) * 2 * w + x] = (1.f - fy) * top + fy * bottom;
}

extern "C" __global__ void wave_nine_point(const float* now, const float* before, float* next, int h, int w) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < 1 || y < 1 || x >= w - 1 || y >= h - 1) return;
    int i = y * w + x;
    float sides = now[i - 1] + now[i + 1] + now[i - w] + now[i + w];
    float corners = now[i - w - 1] + now[i - w + 1] + now[i + w - 1] + now[i + w + 1];
    next[i] = 2.f * now[i] - before[i] + 0.04f * (4.f * sides + corners - 20.f * now[i]);
}

// One block a plane of an NCHW tensor.
extern "C" __global__ void batch_norm_relu(const float* x, const float* mean, const float* variance, const float* gamma, const float* beta, float* y, int channels, int area) {
    int c = blockIdx.x % channels;
    float scale = gamma[c] * rsqrtf(variance[c] + 1e-5f), shift = beta[c] - mean[c] * scale;
    size_t base = (size_t)blockIdx.x * area;
    for (int i = threadIdx.x; i < area; i += blockDim.x) y[base + i] = fmaxf(x[base + i] * scale + shift, 0.f);
}

extern "C" __global__ void adam_update(float* weight, const float* gradient, float* m, float* v, float rate, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float g = gradient[i], mi = 0.9f * m[i] + 0.1f * g, vi = 0.999f * v[i] + 0.001f * g * g;
    m[i] = mi, v[i] = vi;
    weight[i] -= rate * (mi / (sqrtf(vi) + 1e-8f) + 0.01f * weight[i]);
}

// [batch][token][head][dim] into caches of [batch][head][capacity][dim]; a thread moves eight halves of each.
extern "C" __global__ void kv_cache_append(const uint4* k, const uint4* v, uint4* k_cache, uint4* v_cache, int heads, int capacity, int position) {
    int token = blockIdx.x, batch = blockIdx.y;
    for (int head = threadIdx.y; head < heads; head += blockDim.y) {
        size_t from = (((size_t)batch * gridDim.x + token) * heads + head) * blockDim.x + threadIdx.x;
        size_t to = (((size_t)batch * heads + head) * capacity + position + token) * blockDim.x + threadIdx.x;
        k_cache[to] = k[from];
        v_cache[to] = v[from];
    }
}

struct __align__(16) Half8 { __half2 pair[4]; };

extern "C" __global__ void residual_half8(const Half8* __restrict__ x, const Half8* __restrict__ skip, const Half8* __restrict__ bias, Half8* __restrict__ y, int width, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    Half8 a = x[i], b = skip[i], c = bias[i % width];
    for (int j = 0; j < 4; ++j) a.pair[j] = __hadd2(__hadd2(a.pair[j], c.pair[j]), b.pair[j]);
    y[i] = a;
}

// Waiting on latency.

// The Thomas algorithm, one system a thread, systems interleaved.
extern "C" __global__ void tridiagonal_solve(const float* lower, const float* diagonal, const float* upper, const float* rhs, float* scratch, float* x, int systems, int n) {
    int s = blockIdx.x * blockDim.x + threadIdx.x;
    if (s >= systems) return;
    float c = 0.f, d = 0.f;
    for (int i = 0; i < n; ++i) {
        int at = i * systems + s;
        float l = lower[at], pivot = 1.f / (diagonal[at] - l * c);
        c = upper[at] * pivot, d = (rhs[at] - l * d) * pivot;
        scratch[at] = c, x[at] = d;
    }
    for (int i = n - 2; i >= 0; --i) {
        int at = i * systems + s;
        x[at] = d = x[at] - scratch[at] * d;
    }
}

// The first pass of a summed-area table, one row a thread.
extern "C" __global__ void integral_rows(const float* in, float* out, int h, int w) {
    int y = blockIdx.x * blockDim.x + threadIdx.x;
    if (y >= h) return;
    float sum = 0.f;
    for (int x = 0; x < w; ++x) out[y * w + x] = sum += in[y * w + x];
}

// One warp a row, carrying the total from one group of 32 to the next. `w` is a multiple of 32.
extern "C" __global__ void cumsum_warp(const float* __restrict__ in, float* __restrict__ out, int h, int w) {
    int row = blockIdx.x * blockDim.y + threadIdx.y, lane = threadIdx.x;
    if (row >= h) return;
    float carry = 0.f;
    for (int x = lane; x < w; x += 32) {
        float v = in[row * w + x];
        for (int d = 1; d < 32; d *= 2) {
            float left = __shfl_up_sync(~0u, v, d);
            if (lane >= d) v += left;
        }
        out[row * w + x] = v += carry;
        carry = __shfl_sync(~0u, v, 31);
    }
}

extern "C" __global__ void greedy_token(const __half* logits, int* token, int vocabulary) {
    __shared__ float values[1024];
    __shared__ int places[1024];
    int t = threadIdx.x, place = 0;
    float best = -1e30f;
    for (int i = t; i < vocabulary; i += blockDim.x) {
        float v = __half2float(logits[blockIdx.x * vocabulary + i]);
        if (v > best) best = v, place = i;
    }
    values[t] = best, places[t] = place;
    for (int s = blockDim.x / 2; s > 0; s /= 2) {
        __syncthreads();
        if (t < s) {
            float v = values[t + s];
            int p = places[t + s];
            place = v > best ? p : place, best = fmaxf(best, v);
            values[t] = best, places[t] = place;
        }
    }
    if (t == 0) token[blockIdx.x] = place;
}

// Each block reverses one chunk, staged whole in shared memory.
extern "C" __global__ void reverse_chunks(const float* in, float* out, int chunk) {
    extern __shared__ float staged[];
    size_t from = (size_t)blockIdx.x * chunk, to = (size_t)(gridDim.x - 1 - blockIdx.x) * chunk;
    for (int i = threadIdx.x; i < chunk; i += blockDim.x) staged[i] = in[from + i];
    __syncthreads();
    for (int i = threadIdx.x; i < chunk; i += blockDim.x) out[to + i] = staged[chunk - 1 - i];
}

// Factors A + 40 I without pivoting, one 32 x 32 matrix a block.
extern "C" __global__ void lu_batched(const float* in, float* out) {
    __shared__ float a[32][33];
    int x = threadIdx.x, base = blockIdx.x * 1024;
    for (int y = threadIdx.y; y < 32; y += blockDim.y) a[y][x] = in[base + y * 32 + x] + (x == y ? 40.f : 0.f);
    __syncthreads();
    for (int k = 0; k < 31; ++k) {
        if (threadIdx.y == 0 && x > k) a[x][k] /= a[k][k];
        __syncthreads();
        for (int y = k + 1 + threadIdx.y; y < 32; y += blockDim.y)
            if (x > k) a[y][x] -= a[y][k] * a[k][x];
        __syncthreads();
    }
    for (int y = threadIdx.y; y < 32; y += blockDim.y) out[base + y * 32 + x] = a[y][x];
}

// Dynamic time warping by anti-diagonals, one pair of series a block and one sample a thread.
extern "C" __global__ void time_warp(const float* a, const float* b, float* distance) {
    extern __shared__ float diagonals[];
    int n = blockDim.x, i = threadIdx.x;
    float *older = diagonals, *old = older + n, *fresh = old + n, *series = fresh + n;
    float mine = a[blockIdx.x * n + i];
    series[i] = b[blockIdx.x * n + i], older[i] = old[i] = fresh[i] = 1e30f;
    __syncthreads();
    for (int d = 0; d < 2 * n - 1; ++d) {
        int j = d - i;
        if (j >= 0 && j < n) {
            float best = d == 0 ? 0.f : old[i];
            if (i > 0) best = fminf(best, fminf(old[i - 1], older[i - 1]));
            fresh[i] = best + fabsf(mine - series[j]);
        }
        __syncthreads();
        float* spare = older;
        older = old, old = fresh, fresh = spare;
    }
    if (i == n - 1) distance[blockIdx.x] = old[i];
}

// A recurrent layer of 128 units, each thread keeping its weights in registers.
extern "C" __global__ void elman_persistent(const float* __restrict__ weights, const float* __restrict__ in, float* __restrict__ out, int steps) {
    __shared__ float state[128];
    int t = threadIdx.x;
    float w[128];
#pragma unroll
    for (int j = 0; j < 128; ++j) w[j] = weights[j * 128 + t];
    state[t] = 0.f;
    for (int s = 0; s < steps; ++s) {
        int at = (s * gridDim.x + blockIdx.x) * 128 + t;
        float sum = in[at];
        __syncthreads();
#pragma unroll
        for (int j = 0; j < 128; ++j) sum += w[j] * state[j];
        __syncthreads();
        out[at] = state[t] = tanhf(sum);
    }
}

// Arithmetic.

// A 96 x 64 tile a block of 16 x 16 threads, 6 x 4 a thread. `k` is a multiple of 16.
extern "C" __global__ void sgemm_96x64(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c, int m, int n, int k) {
    __shared__ float as[16][97], bs[16][64];
    int tx = threadIdx.x, ty = threadIdx.y, row = blockIdx.y * 96, col = blockIdx.x * 64;
    float sum[6][4] = {};
    for (int k0 = 0; k0 < k; k0 += 16) {
        for (int i = 0; i < 6; ++i) {
            int r = row + ty + 16 * i;
            as[tx][ty + 16 * i] = r < m ? a[r * k + k0 + tx] : 0.f;
        }
        for (int j = 0; j < 4; ++j) {
            int q = col + tx + 16 * j;
            bs[ty][tx + 16 * j] = q < n ? b[(k0 + ty) * n + q] : 0.f;
        }
        __syncthreads();
#pragma unroll
        for (int p = 0; p < 16; ++p)
            for (int i = 0; i < 6; ++i)
                for (int j = 0; j < 4; ++j) sum[i][j] += as[p][ty * 6 + i] * bs[p][tx + 16 * j];
        __syncthreads();
    }
    for (int i = 0; i < 6; ++i)
        for (int j = 0; j < 4; ++j) {
            int r = row + ty * 6 + i, q = col + tx + 16 * j;
            if (r < m && q < n) c[r * n + q] = sum[i][j];
        }
}

// Points of 16 features, stored as planes.
extern "C" __global__ void kmeans_assign(const float* points, const float* centres, int* label, int n, int clusters) {
    extern __shared__ float cached[];
    for (int j = threadIdx.x; j < clusters * 16; j += blockDim.x) cached[j] = centres[j];
    __syncthreads();
    int i = blockIdx.x * blockDim.x + threadIdx.x, nearest = 0;
    if (i >= n) return;
    float p[16], best = 1e30f;
    for (int f = 0; f < 16; ++f) p[f] = points[f * n + i];
    for (int c = 0; c < clusters; ++c) {
        float sum = 0.f;
        for (int f = 0; f < 16; ++f) {
            float d = p[f] - cached[c * 16 + f];
            sum += d * d;
        }
        if (sum < best) best = sum, nearest = c;
    }
    label[i] = nearest;
}

// Four grid points a thread. The grid covers the map exactly.
extern "C" __global__ void coulomb_map(const float4* __restrict__ atoms, float* __restrict__ map, int count, float spacing) {
    int x = blockIdx.x * blockDim.x * 4 + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    float energy[4] = {};
    for (int a = 0; a < count; ++a) {
        float4 atom = atoms[a];
        float dy = y * spacing - atom.y, rest = dy * dy + atom.z * atom.z + 1e-4f;
        for (int j = 0; j < 4; ++j) {
            float dx = (x + j * blockDim.x) * spacing - atom.x;
            energy[j] += atom.w * rsqrtf(dx * dx + rest);
        }
    }
    for (int j = 0; j < 4; ++j) map[y * gridDim.x * blockDim.x * 4 + x + j * blockDim.x] = energy[j];
}

// One transform of 2^bits points a block, one butterfly a thread.
extern "C" __global__ void fft_radix2(const float2* in, float2* out, int bits) {
    extern __shared__ float2 signal[];
    int n = 1 << bits, t = threadIdx.x;
    size_t base = (size_t)blockIdx.x * n;
    for (int i = t; i < n; i += n / 2) signal[__brev(i) >> (32 - bits)] = in[base + i];
    for (int span = 1; span < n; span *= 2) {
        __syncthreads();
        int j = t & (span - 1), i = 2 * (t - j) + j;
        float s, c;
        __sincosf(-3.14159265f * j / span, &s, &c);
        float2 u = signal[i], v = signal[i + span];
        float re = c * v.x - s * v.y, im = c * v.y + s * v.x;
        signal[i] = make_float2(u.x + re, u.y + im);
        signal[i + span] = make_float2(u.x - re, u.y - im);
    }
    __syncthreads();
    for (int i = t; i < n; i += n / 2) out[base + i] = signal[i];
}

// A 32 x 32 tile a block of 32 x 8 threads, four rows a thread.
extern "C" __global__ void depthwise_7x7(const float* __restrict__ in, const float* __restrict__ filters, float* __restrict__ out, int channels, int h, int w) {
    __shared__ float tile[38][38], taps[49];
    int tx = threadIdx.x, ty = threadIdx.y, t = ty * 32 + tx, x0 = blockIdx.x * 32, y0 = blockIdx.y * 32;
    size_t base = (size_t)blockIdx.z * h * w;
    if (t < 49) taps[t] = filters[blockIdx.z % channels * 49 + t];
    for (int i = t; i < 38 * 38; i += 256) {
        int y = y0 + i / 38 - 3, x = x0 + i % 38 - 3;
        tile[i / 38][i % 38] = y >= 0 && y < h && x >= 0 && x < w ? in[base + y * w + x] : 0.f;
    }
    __syncthreads();
    float sum[4] = {};
#pragma unroll
    for (int r = 0; r < 7; ++r)
        for (int s = 0; s < 7; ++s)
            for (int j = 0; j < 4; ++j) sum[j] += taps[r * 7 + s] * tile[ty * 4 + j + r][tx + s];
    for (int j = 0; j < 4; ++j)
        if (y0 + ty * 4 + j < h && x0 + tx < w) out[base + (y0 + ty * 4 + j) * w + x0 + tx] = sum[j];
}

extern "C" __global__ void xtea_encrypt(const uint2* plain, const unsigned* key, uint2* cipher, int rounds, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    uint2 v = plain[i];
    unsigned sum = 0;
    for (int r = 0; r < rounds; ++r) {
        v.x += (((v.y << 4) ^ (v.y >> 5)) + v.y) ^ (sum + key[sum & 3]);
        sum += 0x9e3779b9u;
        v.y += (((v.x << 4) ^ (v.x >> 5)) + v.x) ^ (sum + key[(sum >> 11) & 3]);
    }
    cipher[i] = v;
}

// A Gaussian kernel density estimate in double precision.
extern "C" __global__ void density_double(const double* samples, double* density, int count, float bandwidth, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    double x = 2.0 * i / n - 1.0, scale = 1.0 / bandwidth, sum = 0.0;
    for (int j = 0; j < count; ++j) {
        double u = (x - samples[j]) * scale;
        sum += exp(-0.5 * u * u);
    }
    density[i] = sum * scale * 0.3989422804014327 / count;
}

// A 64 x 64 tile a block of 16 x 16 threads. `words` is the depth in groups of four int8.
extern "C" __global__ void igemm_dp4a(const int* __restrict__ a, const int* __restrict__ bt, int* __restrict__ c, int n, int words) {
    __shared__ int as[64][17], bs[64][17];
    int tx = threadIdx.x, ty = threadIdx.y, row = blockIdx.y * 64, col = blockIdx.x * 64, sum[4][4] = {};
    for (int k0 = 0; k0 < words; k0 += 16) {
        for (int i = 0; i < 64; i += 16) {
            as[ty + i][tx] = a[(row + ty + i) * words + k0 + tx];
            bs[ty + i][tx] = bt[(col + ty + i) * words + k0 + tx];
        }
        __syncthreads();
        for (int p = 0; p < 16; ++p)
            for (int i = 0; i < 4; ++i)
                for (int j = 0; j < 4; ++j) sum[i][j] = __dp4a(as[ty + 16 * i][p], bs[tx + 16 * j][p], sum[i][j]);
        __syncthreads();
    }
    for (int i = 0; i < 4; ++i)
        for (int j = 0; j < 4; ++j) c[(row + ty + 16 * i) * n + col + tx + 16 * j] = sum[i][j];
}

// Tensor cores. Sizes are multiples of the tile.

// A 32 x 48 tile a warp, straight from global memory.
extern "C" __global__ void linear_relu_wmma(const __half* a, const __half* bt, float* c, int m, int n, int k) {
    int row = (blockIdx.y * blockDim.y + threadIdx.y) * 32, col = blockIdx.x * 48;
    if (row >= m) return;
    wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> fa[2];
    wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::col_major> fb;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum[6];
    for (int i = 0; i < 6; ++i) wmma::fill_fragment(sum[i], 0.f);
    for (int k0 = 0; k0 < k; k0 += 16) {
        for (int i = 0; i < 2; ++i) wmma::load_matrix_sync(fa[i], a + (row + 16 * i) * k + k0, k);
        for (int j = 0; j < 3; ++j) {
            wmma::load_matrix_sync(fb, bt + (col + 16 * j) * k + k0, k);
            for (int i = 0; i < 2; ++i) wmma::mma_sync(sum[i * 3 + j], fa[i], fb, sum[i * 3 + j]);
        }
    }
#pragma unroll
    for (int i = 0; i < 6; ++i) {
        for (int e = 0; e < sum[i].num_elements; ++e) sum[i].x[e] = fmaxf(sum[i].x[e], 0.f);
        wmma::store_matrix_sync(c + (row + i / 3 * 16) * n + col + i % 3 * 16, sum[i], n, wmma::mem_row_major);
    }
}

// Weights times a batch of eight vectors, 32 rows a warp, the depth split over gridDim.y.
extern "C" __global__ void skinny_wmma_32x8(const __half* a, const __half* bt, float* partial, int m, int k) {
    int row = (blockIdx.x * blockDim.y + threadIdx.y) * 32, depth = k / gridDim.y;
    wmma::fragment<wmma::matrix_a, 32, 8, 16, __half, wmma::row_major> fa;
    wmma::fragment<wmma::matrix_b, 32, 8, 16, __half, wmma::col_major> fb;
    wmma::fragment<wmma::accumulator, 32, 8, 16, float> sum;
    wmma::fill_fragment(sum, 0.f);
    for (int k0 = blockIdx.y * depth; k0 < (blockIdx.y + 1) * depth; k0 += 16) {
        wmma::load_matrix_sync(fa, a + (size_t)row * k + k0, k);
        wmma::load_matrix_sync(fb, bt + k0, k);
        wmma::mma_sync(sum, fa, fb, sum);
    }
    wmma::store_matrix_sync(partial + (blockIdx.y * m + row) * 8, sum, 8, wmma::mem_row_major);
}

// One product of 64 x 64 matrices a block of four warps, accumulated in half precision.
extern "C" __global__ void batched_wmma_half(const __half* a, const __half* b, __half* c) {
    size_t base = (size_t)blockIdx.x * 4096;
    int row = threadIdx.x / 32 * 16;
    wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> fa[4];
    wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::row_major> fb;
    wmma::fragment<wmma::accumulator, 16, 16, 16, __half> sum;
    for (int p = 0; p < 4; ++p) wmma::load_matrix_sync(fa[p], a + base + row * 64 + 16 * p, 64);
    for (int col = 0; col < 64; col += 16) {
        wmma::fill_fragment(sum, __float2half(0.f));
        for (int p = 0; p < 4; ++p) {
            wmma::load_matrix_sync(fb, b + base + p * 1024 + col, 64);
            wmma::mma_sync(sum, fa[p], fb, sum);
        }
        wmma::store_matrix_sync(c + base + row * 64 + col, sum, 64, wmma::mem_row_major);
    }
}

// A 64 x 128 x 64 tile a block of four warps, 32 x 64 a warp.
template <int PAD>
__device__ void hgemm_staged(const __half* a, const __half* b, float* c, int n, int k) {
    __shared__ __align__(32) __half as[64][64 + PAD], bs[64][128 + PAD];
    int t = threadIdx.x, row = blockIdx.y * 64, col = blockIdx.x * 128, wr = t / 64 * 32, wc = t / 32 % 2 * 64;
    wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> fa[2];
    wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::row_major> fb;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum[8];
    for (int i = 0; i < 8; ++i) wmma::fill_fragment(sum[i], 0.f);
    for (int k0 = 0; k0 < k; k0 += 64) {
        for (int r = 0; r < 64; r += 16)
            *(uint4*)&as[r + t / 8][t % 8 * 8] = *(const uint4*)&a[(row + r + t / 8) * k + k0 + t % 8 * 8];
        for (int r = 0; r < 64; r += 8)
            *(uint4*)&bs[r + t / 16][t % 16 * 8] = *(const uint4*)&b[(k0 + r + t / 16) * n + col + t % 16 * 8];
        __syncthreads();
        for (int p = 0; p < 64; p += 16) {
            for (int i = 0; i < 2; ++i) wmma::load_matrix_sync(fa[i], &as[wr + 16 * i][p], 64 + PAD);
#pragma unroll
            for (int j = 0; j < 4; ++j) {
                wmma::load_matrix_sync(fb, &bs[p][wc + 16 * j], 128 + PAD);
                for (int i = 0; i < 2; ++i) wmma::mma_sync(sum[i * 4 + j], fa[i], fb, sum[i * 4 + j]);
            }
        }
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < 8; ++i)
        wmma::store_matrix_sync(c + (row + wr + i / 4 * 16) * n + col + wc + i % 4 * 16, sum[i], n, wmma::mem_row_major);
}

extern "C" __global__ void hgemm_64x128(const __half* a, const __half* b, float* c, int n, int k) {
    hgemm_staged<0>(a, b, c, n, k);
}

extern "C" __global__ void hgemm_64x128_padded(const __half* a, const __half* b, float* c, int n, int k) {
    hgemm_staged<8>(a, b, c, n, k);
}

// A 128 x 64 x 64 tile a block of eight warps, staged as slabs 16 deep.
extern "C" __global__ void igemm_slabs(const signed char* a, const signed char* bt, int* c, int n, int k) {
    __shared__ __align__(32) signed char as[4][128][16], bs[4][64][16];
    int t = threadIdx.x, row = blockIdx.y * 128, col = blockIdx.x * 64, wr = t / 64 * 32, wc = t / 32 % 2 * 32;
    wmma::fragment<wmma::matrix_a, 16, 16, 16, signed char, wmma::row_major> fa[2];
    wmma::fragment<wmma::matrix_b, 16, 16, 16, signed char, wmma::col_major> fb[2];
    wmma::fragment<wmma::accumulator, 16, 16, 16, int> sum[4];
    for (int i = 0; i < 4; ++i) wmma::fill_fragment(sum[i], 0);
    for (int k0 = 0; k0 < k; k0 += 64) {
        for (int r = 0; r < 128; r += 64)
            *(int4*)as[t % 4][r + t / 4] = *(const int4*)&a[(row + r + t / 4) * k + k0 + t % 4 * 16];
        *(int4*)bs[t % 4][t / 4] = *(const int4*)&bt[(col + t / 4) * k + k0 + t % 4 * 16];
        __syncthreads();
        for (int p = 0; p < 4; ++p) {
            for (int i = 0; i < 2; ++i) {
                wmma::load_matrix_sync(fa[i], as[p][wr + 16 * i], 16);
                wmma::load_matrix_sync(fb[i], bs[p][wc + 16 * i], 16);
            }
            for (int i = 0; i < 4; ++i) wmma::mma_sync(sum[i], fa[i / 2], fb[i % 2], sum[i]);
        }
        __syncthreads();
    }
    for (int i = 0; i < 4; ++i)
        wmma::store_matrix_sync(c + (row + wr + i / 2 * 16) * n + col + wc + i % 2 * 16, sum[i], n, wmma::mem_row_major);
}

__device__ void load_four_tiles(unsigned* r, const __half* p) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"((unsigned)__cvta_generic_to_shared(p))
                 : "memory");
}

__device__ void multiply_16x8x16(float* d, const unsigned* a, const unsigned* b) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// A 64 x 64 x 64 tile a block of four warps, 16 x 64 a warp, in XOR-swizzled shared memory.
extern "C" __global__ void hgemm_swizzled(const __half* a, const __half* bt, __half* c, int n, int k) {
    __shared__ __align__(128) __half as[64][64], bs[64][64];
    int t = threadIdx.x, lane = t % 32, wr = t / 32 * 16, row = blockIdx.y * 64, col = blockIdx.x * 64;
    float sum[8][4] = {};
    for (int k0 = 0; k0 < k; k0 += 64) {
        for (int i = 0; i < 4; ++i) {
            int r = 16 * i + t / 8, to = (t % 8 ^ r % 8) * 8;
            *(uint4*)&as[r][to] = *(const uint4*)&a[(row + r) * k + k0 + t % 8 * 8];
            *(uint4*)&bs[r][to] = *(const uint4*)&bt[(col + r) * k + k0 + t % 8 * 8];
        }
        __syncthreads();
#pragma unroll
        for (int p = 0; p < 8; p += 2) {
            unsigned fa[4], fb[4];
            load_four_tiles(fa, &as[wr + lane % 16][((p + lane / 16) ^ lane % 8) * 8]);
#pragma unroll
            for (int j = 0; j < 4; ++j) {
                load_four_tiles(fb, &bs[16 * j + lane / 16 * 8 + lane % 8][((p + lane / 8 % 2) ^ lane % 8) * 8]);
                multiply_16x8x16(sum[2 * j], fa, fb);
                multiply_16x8x16(sum[2 * j + 1], fa, fb + 2);
            }
        }
        __syncthreads();
    }
    for (int j = 0; j < 8; ++j)
        for (int i = 0; i < 2; ++i)
            *(__half2*)&c[(row + wr + 8 * i + lane / 4) * n + col + 8 * j + lane % 4 * 2] = __floats2half2_rn(sum[j][2 * i], sum[j][2 * i + 1]);
}
