// Three ways to transpose an n x n matrix, where n is a multiple of TILE.
#include <cstdio>

#define TILE 32

// A warp reads a row, so it must write a column.
__global__ void naive(const float* in, float* out, int n) {
    int x = blockIdx.x * TILE + threadIdx.x;
    int y = blockIdx.y * TILE + threadIdx.y;
    for (int j = 0; j < TILE; j += 8)
        out[x * n + y + j] = in[(y + j) * n + x];
}

// A shared tile turns the data, so that global memory sees rows on both sides.
template <int PAD>
__global__ void tiled(const float* in, float* out, int n) {
    __shared__ float tile[TILE][TILE + PAD];
    int tx = threadIdx.x, ty = threadIdx.y;
    int x = blockIdx.x * TILE, y = blockIdx.y * TILE;
    for (int j = 0; j < TILE; j += 8)
        tile[ty + j][tx] = in[(y + ty + j) * n + x + tx];
    __syncthreads();
    for (int j = 0; j < TILE; j += 8)
        out[(x + ty + j) * n + y + tx] = tile[tx][ty + j];
}

int main() {
    const int n = 4096;
    float *in, *out;
    cudaMalloc(&in, sizeof(float) * n * n);
    cudaMalloc(&out, sizeof(float) * n * n);
    dim3 grid(n / TILE, n / TILE), block(TILE, 8);
    naive<<<grid, block>>>(in, out, n);
    tiled<0><<<grid, block>>>(in, out, n);
    tiled<1><<<grid, block>>>(in, out, n);
    printf("%s\n", cudaGetErrorString(cudaDeviceSynchronize()));
}
