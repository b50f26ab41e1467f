// Matrix products on the CUDA cores. C is m x n, and everything is row-major.

// Small square matrices straight from global memory, one for each grid z.
extern "C" __global__ void batched_matmul(const float *a, const float *b, float *c, int n) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= n || col >= n) return;
    int base = blockIdx.z * n * n;
    float sum = 0.0f;
    for (int i = 0; i < n; i++) sum += a[base + row * n + i] * b[base + i * n + col];
    c[base + row * n + col] = sum;
}

template <typename T, int TILE>
__device__ void tiled(const T *a, const T *b, T *c, int m, int n, int k) {
    __shared__ T as[TILE][TILE], bs[TILE][TILE];
    int tx = threadIdx.x, ty = threadIdx.y;
    int row = blockIdx.y * TILE + ty, col = blockIdx.x * TILE + tx;
    T sum = 0;
    for (int t = 0; t < k; t += TILE) {
        as[ty][tx] = row < m && t + tx < k ? a[row * k + t + tx] : 0;
        bs[ty][tx] = col < n && t + ty < k ? b[(t + ty) * n + col] : 0;
        __syncthreads();
        for (int i = 0; i < TILE; i++) sum += as[ty][i] * bs[i][tx];
        __syncthreads();
    }
    if (row < m && col < n) c[row * n + col] = sum;
}

// Shared tiles of 16, with guarded edges.
extern "C" __global__ void sgemm_tile16(const float *a, const float *b, float *c, int m, int n,
                                        int k) {
    tiled<float, 16>(a, b, c, m, n, k);
}

// Double precision, with shared tiles of 32.
extern "C" __global__ void dgemm_tile32(const double *a, const double *b, double *c, int m, int n,
                                        int k) {
    tiled<double, 32>(a, b, c, m, n, k);
}

// Tiles of 64 x 64 for 512 threads, each holding a column of eight results.
extern "C" __global__ void sgemm_register1d(const float *a, const float *b, float *c, int n, int k) {
    __shared__ float as[64 * 8], bs[8 * 64];
    int col = threadIdx.x % 64, group = threadIdx.x / 64;
    a += blockIdx.y * 64 * k;
    b += blockIdx.x * 64;
    c += blockIdx.y * 64 * n + blockIdx.x * 64;
    float acc[8] = {};
    for (int t = 0; t < k; t += 8) {
        as[threadIdx.x] = a[threadIdx.x / 8 * k + t + threadIdx.x % 8];
        bs[threadIdx.x] = b[(t + group) * n + col];
        __syncthreads();
        for (int i = 0; i < 8; i++) {
            float value = bs[i * 64 + col];
            for (int r = 0; r < 8; r++) acc[r] += as[(group * 8 + r) * 8 + i] * value;
        }
        __syncthreads();
    }
    for (int r = 0; r < 8; r++) c[(group * 8 + r) * n + col] = acc[r];
}

// Tiles of 64 x 64 for 16 x 16 threads, each holding 4 x 4 results, with guarded edges.
extern "C" __global__ void sgemm_register2d(const float *__restrict__ a,
                                            const float *__restrict__ b, float *__restrict__ c,
                                            int m, int n, int k) {
    __shared__ float as[64][16], bs[16][64];
    int tx = threadIdx.x, ty = threadIdx.y, tid = ty * 16 + tx;
    int top = blockIdx.y * 64, left = blockIdx.x * 64;
    float acc[4][4] = {};
    for (int t = 0; t < k; t += 16) {
        for (int i = tid; i < 64 * 16; i += 256) {
            int r = i / 16, s = i % 16;
            as[r][s] = top + r < m && t + s < k ? a[(top + r) * k + t + s] : 0.0f;
            r = i / 64, s = i % 64;
            bs[r][s] = t + r < k && left + s < n ? b[(t + r) * n + left + s] : 0.0f;
        }
        __syncthreads();
#pragma unroll
        for (int i = 0; i < 16; i++)
            for (int r = 0; r < 4; r++)
                for (int s = 0; s < 4; s++) acc[r][s] += as[ty * 4 + r][i] * bs[i][tx * 4 + s];
        __syncthreads();
    }
    for (int r = 0; r < 4; r++)
        for (int s = 0; s < 4; s++) {
            int row = top + ty * 4 + r, col = left + tx * 4 + s;
            if (row < m && col < n) c[row * n + col] = acc[r][s];
        }
}

// Tiles of 128 x 128 for 256 threads, with float4 accesses and A transposed in shared memory.
extern "C" __global__ void __launch_bounds__(256)
    sgemm_float4(const float *a, const float *b, float *c, int n, int k) {
    __shared__ __align__(16) float as[8][128], bs[8][128];
    int tid = threadIdx.x, tx = tid % 16, ty = tid / 16;
    a += blockIdx.y * 128 * k;
    b += blockIdx.x * 128;
    c += blockIdx.y * 128 * n + blockIdx.x * 128;
    float acc[8][8] = {};
    for (int t = 0; t < k; t += 8) {
        int row = tid / 2, col = tid % 2 * 4;
        float4 v = *(const float4 *)&a[row * k + t + col];
        as[col][row] = v.x;
        as[col + 1][row] = v.y;
        as[col + 2][row] = v.z;
        as[col + 3][row] = v.w;
        row = tid / 32, col = tid % 32 * 4;
        *(float4 *)&bs[row][col] = *(const float4 *)&b[(t + row) * n + col];
        __syncthreads();
#pragma unroll
        for (int i = 0; i < 8; i++) {
            float x[8], y[8];
            for (int r = 0; r < 8; r++) x[r] = as[i][ty * 8 + r];
            for (int s = 0; s < 8; s++) y[s] = bs[i][tx * 8 + s];
            for (int r = 0; r < 8; r++)
                for (int s = 0; s < 8; s++) acc[r][s] += x[r] * y[s];
        }
        __syncthreads();
    }
    for (int r = 0; r < 8; r++)
        for (int s = 0; s < 8; s += 4)
            *(float4 *)&c[(ty * 8 + r) * n + tx * 8 + s] =
                make_float4(acc[r][s], acc[r][s + 1], acc[r][s + 2], acc[r][s + 3]);
}

template <int PAD>
__device__ void transposed(const float *a, const float *b, float *c, int n, int k) {
    __shared__ float as[32][32], bs[32][32 + PAD];
    int tx = threadIdx.x, ty = threadIdx.y;
    float sum = 0.0f;
    for (int t = 0; t < k; t += 32) {
        as[ty][tx] = a[(blockIdx.y * 32 + ty) * k + t + tx];
        bs[ty][tx] = b[(blockIdx.x * 32 + ty) * k + t + tx];
        __syncthreads();
        for (int i = 0; i < 32; i++) sum += as[ty][i] * bs[tx][i];
        __syncthreads();
    }
    c[(blockIdx.y * 32 + ty) * n + blockIdx.x * 32 + tx] = sum;
}

// A times B transposed, reading B's tile down its columns: bank conflicts.
extern "C" __global__ void sgemm_nt_conflicts(const float *a, const float *b, float *c, int n,
                                              int k) {
    transposed<0>(a, b, c, n, k);
}

// The same with B's tile padded by one.
extern "C" __global__ void sgemm_nt_padded(const float *a, const float *b, float *c, int n, int k) {
    transposed<1>(a, b, c, n, k);
}
