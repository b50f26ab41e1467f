// Matrix products on the tensor cores. C is m x n, and sizes are multiples of the tile.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>
#include <stdint.h>

using namespace nvcuda;

// One 16 x 16 tile a warp, straight from global memory.
extern "C" __global__ void wmma_direct(const half *a, const half *b, float *c, int m, int n, int k) {
    int row = (blockIdx.y * blockDim.y + threadIdx.y) * 16;
    int col = (blockIdx.x * blockDim.x + threadIdx.x) / warpSize * 16;
    if (row >= m || col >= n) return;
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> fa;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> fb;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> acc;
    wmma::fill_fragment(acc, 0.0f);
    for (int t = 0; t < k; t += 16) {
        wmma::load_matrix_sync(fa, a + row * k + t, k);
        wmma::load_matrix_sync(fb, b + t * n + col, n);
        wmma::mma_sync(acc, fa, fb, acc);
    }
    wmma::store_matrix_sync(c + row * n + col, acc, n, wmma::mem_row_major);
}

// Four warps, each holding FRAGS x FRAGS fragments, with tiles 32 deep in shared memory.
template <typename T, int FRAGS, int PAD>
__device__ void wmma_tiled(const T *a, const T *b, float *c, int n, int k) {
    constexpr int SIDE = 32 * FRAGS;
    __shared__ __align__(32) T as[SIDE][32 + PAD], bs[32][SIDE + PAD];
    int warp = threadIdx.x / 32;
    int row = warp / 2 * 16 * FRAGS, col = warp % 2 * 16 * FRAGS;
    a += blockIdx.y * SIDE * k;
    b += blockIdx.x * SIDE;
    c += (blockIdx.y * SIDE + row) * n + blockIdx.x * SIDE + col;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> acc[FRAGS][FRAGS];
    for (int i = 0; i < FRAGS; i++)
        for (int j = 0; j < FRAGS; j++) wmma::fill_fragment(acc[i][j], 0.0f);
    for (int t = 0; t < k; t += 32) {
#pragma unroll
        for (int pass = 0; pass < FRAGS; pass++) {
            int i = (pass * 128 + threadIdx.x) * 8;
            *(uint4 *)&as[i / 32][i % 32] = *(const uint4 *)&a[i / 32 * k + t + i % 32];
            *(uint4 *)&bs[i / SIDE][i % SIDE] = *(const uint4 *)&b[(t + i / SIDE) * n + i % SIDE];
        }
        __syncthreads();
#pragma unroll
        for (int s = 0; s < 32; s += 16) {
            wmma::fragment<wmma::matrix_a, 16, 16, 16, T, wmma::row_major> fa[FRAGS];
            wmma::fragment<wmma::matrix_b, 16, 16, 16, T, wmma::row_major> fb[FRAGS];
            for (int i = 0; i < FRAGS; i++) {
                wmma::load_matrix_sync(fa[i], &as[row + 16 * i][s], 32 + PAD);
                wmma::load_matrix_sync(fb[i], &bs[s][col + 16 * i], SIDE + PAD);
            }
            for (int i = 0; i < FRAGS; i++)
                for (int j = 0; j < FRAGS; j++) wmma::mma_sync(acc[i][j], fa[i], fb[j], acc[i][j]);
        }
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < FRAGS; i++)
#pragma unroll
        for (int j = 0; j < FRAGS; j++)
            wmma::store_matrix_sync(c + 16 * i * n + 16 * j, acc[i][j], n, wmma::mem_row_major);
}

// Tiles of 64 x 64 through shared memory, with bank conflicts.
extern "C" __global__ void wmma_shared(const half *a, const half *b, float *c, int n, int k) {
    wmma_tiled<half, 2, 0>(a, b, c, n, k);
}

// The same with rows padded by eight.
extern "C" __global__ void wmma_padded(const half *a, const half *b, float *c, int n, int k) {
    wmma_tiled<half, 2, 8>(a, b, c, n, k);
}

// Padded tiles of 128 x 128 in bfloat16.
extern "C" __global__ void wmma_bf16(const __nv_bfloat16 *a, const __nv_bfloat16 *b, float *c,
                                     int n, int k) {
    wmma_tiled<__nv_bfloat16, 4, 8>(a, b, c, n, k);
}

// TF32 from global memory, with B transposed and a 16 x 32 tile for each warp.
extern "C" __global__ void wmma_tf32(const float *__restrict__ a, const float *__restrict__ b,
                                     float *__restrict__ c, int n, int k) {
    int row = (blockIdx.y * blockDim.y + threadIdx.y) * 16, col = blockIdx.x * 32;
    wmma::fragment<wmma::matrix_a, 16, 16, 8, wmma::precision::tf32, wmma::row_major> fa;
    wmma::fragment<wmma::matrix_b, 16, 16, 8, wmma::precision::tf32, wmma::col_major> fb;
    wmma::fragment<wmma::accumulator, 16, 16, 8, float> acc[2];
    for (int j = 0; j < 2; j++) wmma::fill_fragment(acc[j], 0.0f);
    for (int t = 0; t < k; t += 8) {
        wmma::load_matrix_sync(fa, a + row * k + t, k);
        for (int e = 0; e < fa.num_elements; e++) fa.x[e] = wmma::__float_to_tf32(fa.x[e]);
        for (int j = 0; j < 2; j++) {
            wmma::load_matrix_sync(fb, b + (col + 16 * j) * k + t, k);
            for (int e = 0; e < fb.num_elements; e++) fb.x[e] = wmma::__float_to_tf32(fb.x[e]);
            wmma::mma_sync(acc[j], fa, fb, acc[j]);
        }
    }
    for (int j = 0; j < 2; j++)
        wmma::store_matrix_sync(c + row * n + col + 16 * j, acc[j], n, wmma::mem_row_major);
}

__device__ __forceinline__ void copy_async(void *to, const void *from) {
    uint32_t address = __cvta_generic_to_shared(to);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(from));
}

__device__ __forceinline__ void load_matrices(uint32_t (&r)[4], const void *from) {
    uint32_t address = __cvta_generic_to_shared(from);
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(address));
}

__device__ __forceinline__ void mma(float (&d)[4], const uint32_t (&a)[4], uint32_t b0,
                                    uint32_t b1) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// Eight warps on a 128 x 128 tile, 32 deep, with B transposed. Rows are padded or swizzled.
template <int STAGES, bool SWIZZLE>
__device__ void mma_pipeline(const half *a, const half *b, half *c, int n, int k) {
    extern __shared__ __align__(128) half tiles[];
    constexpr int PITCH = SWIZZLE ? 32 : 40;
    auto at = [&](int stage, int row, int chunk) {
        if (SWIZZLE) chunk ^= row / 2 % 4;
        return tiles + (stage * 256 + row) * PITCH + chunk * 8;
    };
    a += (size_t)blockIdx.y * 128 * k;
    b += (size_t)blockIdx.x * 128 * k;
    auto fetch = [&](int step) {
        if (step < k / 32) {
#pragma unroll
            for (int pass = 0; pass < 2; pass++) {
                int row = pass * 64 + threadIdx.x / 4, chunk = threadIdx.x % 4;
                int from = row * k + step * 32 + chunk * 8;
                copy_async(at(step % STAGES, row, chunk), a + from);
                copy_async(at(step % STAGES, 128 + row, chunk), b + from);
            }
        }
        asm volatile("cp.async.commit_group;");
    };
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    int top = warp / 4 * 64, left = warp % 4 * 32;
    float acc[4][4][4] = {};
    for (int step = 0; step < STAGES - 1; step++) fetch(step);
    for (int step = 0; step < k / 32; step++) {
        asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2));
        __syncthreads();
        fetch(step + STAGES - 1);
        int stage = step % STAGES;
#pragma unroll
        for (int s = 0; s < 4; s += 2) {
            uint32_t fa[4][4], fb[2][4];
#pragma unroll
            for (int i = 0; i < 4; i++)
                load_matrices(fa[i], at(stage, top + 16 * i + lane % 16, s + lane / 16));
#pragma unroll
            for (int j = 0; j < 2; j++) {
                int row = 128 + left + 16 * j + lane / 16 * 8 + lane % 8;
                load_matrices(fb[j], at(stage, row, s + lane / 8 % 2));
            }
#pragma unroll
            for (int i = 0; i < 4; i++)
#pragma unroll
                for (int j = 0; j < 4; j++)
                    mma(acc[i][j], fa[i], fb[j / 2][j % 2 * 2], fb[j / 2][j % 2 * 2 + 1]);
        }
    }
    c += (size_t)(blockIdx.y * 128 + top + lane / 4) * n + blockIdx.x * 128 + left + lane % 4 * 2;
#pragma unroll
    for (int i = 0; i < 4; i++)
#pragma unroll
        for (int j = 0; j < 4; j++) {
            half *to = c + 16 * i * n + 8 * j;
            *(half2 *)to = __floats2half2_rn(acc[i][j][0], acc[i][j][1]);
            *(half2 *)(to + 8 * n) = __floats2half2_rn(acc[i][j][2], acc[i][j][3]);
        }
}

// mma.sync fed by ldmatrix, with two padded stages of cp.async.
extern "C" __global__ void __launch_bounds__(256)
    mma_two_stage(const half *a, const half *b, half *c, int n, int k) {
    mma_pipeline<2, false>(a, b, c, n, k);
}

// The same with four swizzled stages.
extern "C" __global__ void __launch_bounds__(256)
    mma_four_stage(const half *a, const half *b, half *c, int n, int k) {
    mma_pipeline<4, true>(a, b, c, n, k);
}
