// Reductions, scans and sorting.

// A tree sum whose active threads are picked by modulo, so that every warp diverges.
extern "C" __global__ void reduce_modulo(const float *in, float *out, int n) {
    extern __shared__ float s[];
    unsigned tid = threadIdx.x, i = blockIdx.x * blockDim.x + tid;
    s[tid] = i < n ? in[i] : 0.0f;
    __syncthreads();
    for (unsigned step = 1; step < blockDim.x; step *= 2) {
        if (tid % (2 * step) == 0) s[tid] += s[tid + step];
        __syncthreads();
    }
    if (tid == 0) out[blockIdx.x] = s[0];
}

// A tree sum with a strided index, which has bank conflicts.
extern "C" __global__ void reduce_interleaved(const int *in, int *out, int n) {
    extern __shared__ int partial[];
    unsigned tid = threadIdx.x, i = blockIdx.x * blockDim.x + tid;
    partial[tid] = i < n ? in[i] : 0;
    __syncthreads();
    for (unsigned step = 1; step < blockDim.x; step *= 2) {
        unsigned index = 2 * step * tid;
        if (index < blockDim.x) partial[index] += partial[index + step];
        __syncthreads();
    }
    if (tid == 0) out[blockIdx.x] = partial[0];
}

// A tree sum with sequential addressing, and a first add during the load.
extern "C" __global__ void reduce_sequential(const float *in, float *out, int n) {
    extern __shared__ float s[];
    unsigned tid = threadIdx.x, i = blockIdx.x * blockDim.x * 2 + tid;
    float sum = i < n ? in[i] : 0.0f;
    if (i + blockDim.x < n) sum += in[i + blockDim.x];
    s[tid] = sum;
    __syncthreads();
    for (unsigned step = blockDim.x / 2; step > 0; step >>= 1) {
        if (tid < step) s[tid] += s[tid + step];
        __syncthreads();
    }
    if (tid == 0) out[blockIdx.x] = s[0];
}

__device__ float warp_sum(float v) {
    for (int offset = warpSize / 2; offset > 0; offset /= 2)
        v += __shfl_down_sync(0xffffffff, v, offset);
    return v;
}

// A block sum by two rounds of shuffles.
extern "C" __global__ void reduce_shuffle(const float *__restrict__ in, float *__restrict__ out,
                                          int n) {
    __shared__ float sums[32];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    float v = warp_sum(i < n ? in[i] : 0.0f);
    if (lane == 0) sums[warp] = v;
    __syncthreads();
    if (warp == 0) {
        v = warp_sum(lane < blockDim.x / 32 ? sums[lane] : 0.0f);
        if (lane == 0) out[blockIdx.x] = v;
    }
}

// A grid-stride sum, with one atomic for each warp.
extern "C" __global__ void reduce_atomic(const float *in, float *total, int n) {
    float sum = 0.0f;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
        sum += in[i];
    sum = warp_sum(sum);
    if ((threadIdx.x & 31) == 0) atomicAdd(total, sum);
}

// A dot product in double precision, for blocks of 256.
extern "C" __global__ void dot_double(const double *a, const double *b, double *partial, int n) {
    __shared__ double cache[256];
    double sum = 0.0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
        sum += a[i] * b[i];
    cache[threadIdx.x] = sum;
    __syncthreads();
    for (int step = blockDim.x / 2; step != 0; step /= 2) {
        if (threadIdx.x < step) cache[threadIdx.x] += cache[threadIdx.x + step];
        __syncthreads();
    }
    if (threadIdx.x == 0) partial[blockIdx.x] = cache[0];
}

// Each thread sums one column.
extern "C" __global__ void column_sums(const float *matrix, float *sums, int rows, int cols) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    if (col >= cols) return;
    float sum = 0.0f;
    for (int row = 0; row < rows; row++) sum += matrix[row * cols + col];
    sums[col] = sum;
}

// The Hillis-Steele inclusive scan of each block, double buffered.
extern "C" __global__ void scan_hillis_steele(const float *in, float *out, int n) {
    extern __shared__ float s[];
    int tid = threadIdx.x, size = blockDim.x, i = blockIdx.x * size + tid;
    int to = 0;
    s[tid] = i < n ? in[i] : 0.0f;
    __syncthreads();
    for (int offset = 1; offset < size; offset *= 2) {
        int from = to;
        to = 1 - to;
        if (tid >= offset)
            s[to * size + tid] = s[from * size + tid] + s[from * size + tid - offset];
        else
            s[to * size + tid] = s[from * size + tid];
        __syncthreads();
    }
    if (i < n) out[i] = s[to * size + tid];
}

// Blelloch's exclusive scan of two elements a thread, with no padding.
extern "C" __global__ void scan_blelloch(const float *in, float *out) {
    extern __shared__ float s[];
    int tid = threadIdx.x, size = 2 * blockDim.x, base = blockIdx.x * size;
    s[2 * tid] = in[base + 2 * tid];
    s[2 * tid + 1] = in[base + 2 * tid + 1];
    int offset = 1;
    for (int d = size >> 1; d > 0; d >>= 1) {
        __syncthreads();
        if (tid < d) s[offset * (2 * tid + 2) - 1] += s[offset * (2 * tid + 1) - 1];
        offset *= 2;
    }
    if (tid == 0) s[size - 1] = 0.0f;
    for (int d = 1; d < size; d *= 2) {
        offset >>= 1;
        __syncthreads();
        if (tid < d) {
            int left = offset * (2 * tid + 1) - 1, right = left + offset;
            float t = s[left];
            s[left] = s[right];
            s[right] += t;
        }
    }
    __syncthreads();
    out[base + 2 * tid] = s[2 * tid];
    out[base + 2 * tid + 1] = s[2 * tid + 1];
}

// A bitonic sort of each block's keys in shared memory.
extern "C" __global__ void bitonic_shared(const int *in, int *out) {
    extern __shared__ int keys[];
    unsigned tid = threadIdx.x, i = blockIdx.x * blockDim.x + tid;
    keys[tid] = in[i];
    __syncthreads();
    for (unsigned k = 2; k <= blockDim.x; k <<= 1)
        for (unsigned j = k >> 1; j > 0; j >>= 1) {
            unsigned partner = tid ^ j;
            if (partner > tid) {
                int a = keys[tid], b = keys[partner];
                bool ascending = (tid & k) == 0;
                keys[tid] = ascending ? min(a, b) : max(a, b);
                keys[partner] = ascending ? max(a, b) : min(a, b);
            }
            __syncthreads();
        }
    out[i] = keys[tid];
}
