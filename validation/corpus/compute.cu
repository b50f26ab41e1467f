// Kernels bound by arithmetic.
#include <cuda_fp16.h>
#include <stdint.h>

// All-pairs gravity, with a tile of bodies in dynamic shared memory.
extern "C" __global__ void nbody(const float4 *bodies, float4 *accelerations, int n) {
    extern __shared__ float4 tile[];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 me = bodies[i], a = {0.0f, 0.0f, 0.0f, 0.0f};
    for (int start = 0; start < n; start += blockDim.x) {
        tile[threadIdx.x] = bodies[start + threadIdx.x];
        __syncthreads();
        for (int j = 0; j < blockDim.x; j++) {
            float dx = tile[j].x - me.x, dy = tile[j].y - me.y, dz = tile[j].z - me.z;
            float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 1e-4f);
            float s = tile[j].w * inverse * inverse * inverse;
            a.x += dx * s;
            a.y += dy * s;
            a.z += dz * s;
        }
        __syncthreads();
    }
    accelerations[i] = a;
}

__device__ float normal_cdf(float d) {
    float k = 1.0f / (1.0f + 0.2316419f * fabsf(d));
    float series = 1.781477937f + k * (-1.821255978f + k * 1.330274429f);
    series = k * (0.31938153f + k * (-0.356563782f + k * series));
    float tail = 0.39894228f * expf(-0.5f * d * d) * series;
    return d > 0.0f ? 1.0f - tail : tail;
}

// European call and put prices.
extern "C" __global__ void black_scholes(const float *spot, const float *strike, const float *years,
                                         float *call, float *put, int n, float rate, float sigma) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        float s = spot[i], x = strike[i], t = years[i];
        float spread = sigma * sqrtf(t);
        float d1 = (logf(s / x) + (rate + 0.5f * sigma * sigma) * t) / spread;
        float n1 = normal_cdf(d1), n2 = normal_cdf(d1 - spread);
        float discounted = x * expf(-rate * t);
        call[i] = s * n1 - discounted * n2;
        put[i] = discounted * (1.0f - n2) - s * (1.0f - n1);
    }
}

// A dependent chain of fused multiply-adds.
extern "C" __global__ void fma_chain(const float *in, float *out, int n, int steps, float a,
                                     float b) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float x = in[i];
    for (int s = 0; s < steps; s++) x = a * x + b;
    out[i] = x;
}

// Escape times. The loop count depends on floats that are computed from the index.
extern "C" __global__ void mandelbrot(int *counts, int width, int height, int limit) {
    int px = blockIdx.x * blockDim.x + threadIdx.x;
    int py = blockIdx.y * blockDim.y + threadIdx.y;
    if (px >= width || py >= height) return;
    float cx = -2.0f + 3.0f * px / width, cy = -1.2f + 2.4f * py / height;
    float x = 0.0f, y = 0.0f;
    int count = 0;
    while (count < limit && x * x + y * y < 4.0f) {
        float next = x * x - y * y + cx;
        y = 2.0f * x * y + cy;
        x = next;
        count++;
    }
    counts[py * width + px] = count;
}

__device__ inline float uniform(uint32_t &state) {
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
    return state * 2.3283064e-10f;
}

// Estimates pi with a xorshift generator.
extern "C" __global__ void monte_carlo_pi(unsigned *hits, int samples, unsigned seed) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    uint32_t state = (seed + i) * 2654435761u | 1;
    unsigned inside = 0;
    for (int s = 0; s < samples; s++) {
        float x = uniform(state), y = uniform(state);
        if (x * x + y * y <= 1.0f) inside++;
    }
    hits[i] = inside;
}

// A polynomial by Horner's rule, with its coefficients in global memory.
extern "C" __global__ void polynomial(const float *x, const float *coefficients, float *y, int n,
                                      int degree) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float v = x[i], sum = 0.0f;
    for (int d = degree; d >= 0; d--) sum = sum * v + coefficients[d];
    y[i] = sum;
}

// A damped series with precise sine, exponential and division.
extern "C" __global__ void damped_series(const float *in, float *out, int n, int terms) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float x = in[i], sum = 0.0f;
    for (int t = 1; t <= terms; t++) sum += sinf(t * x) * expf(-0.01f * t * x * x) / (t + x * x);
    out[i] = sum;
}

// Literals with no f, which turn a float iteration into conversions and doubles.
extern "C" __global__ void accidental_double(const float *in, float *out, int n, int steps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float x = in[i];
    for (int s = 0; s < steps; s++) x = 0.9 * x - 0.1 * x * x + 0.05;
    out[i] = x;
}

// A logistic map on pairs of halves.
extern "C" __global__ void half2_logistic(const half2 *in, half2 *out, int pairs, int steps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= pairs) return;
    half2 x = __habs2(in[i]), rate = __float2half2_rn(3.5f), one = __float2half2_rn(1.0f);
    for (int s = 0; s < steps; s++) x = __hmul2(__hmul2(rate, x), __hsub2(one, x));
    out[i] = x;
}

// Counts divisors by trial, with a remainder by a variable in every step.
extern "C" __global__ void count_divisors(const int *values, int *counts, int n, int limit) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int value = values[i], count = 0;
    for (int d = 2; d < limit; d++) count += value % d == 0;
    counts[i] = count;
}

// Rounds of a 64-bit multiply-and-shift hash.
extern "C" __global__ void hash64(const uint64_t *keys, uint64_t *hashes, int n, int rounds) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    uint64_t h = keys[i];
    for (int r = 0; r < rounds; r++) {
        h = (h ^ h >> 30) * 0xbf58476d1ce4e5b9ull;
        h = (h ^ h >> 27) * 0x94d049bb133111ebull + r;
    }
    hashes[i] = h;
}

__device__ __noinline__ float pendulum_force(float angle, float speed, float damping) {
    return -9.81f * __sinf(angle) - damping * speed;
}

// Midpoint steps of a pendulum, through a function that is not inlined.
extern "C" __global__ void pendulum(const float *start, float *end, int n, int steps, float dt) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float angle = start[i], speed = 0.0f;
    for (int s = 0; s < steps; s++) {
        float middle = speed + 0.5f * dt * pendulum_force(angle, speed, 0.1f);
        speed += dt * pendulum_force(angle + 0.5f * dt * speed, middle, 0.1f);
        angle += dt * middle;
    }
    end[i] = angle;
}

// The midpoint rule in double precision, with a square root and a division.
extern "C" __global__ void integrate_double(double *partial, int intervals) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    double width = 1.0 / intervals, sum = 0.0;
    for (int j = i; j < intervals; j += gridDim.x * blockDim.x) {
        double x = (j + 0.5) * width;
        sum += sqrt(1.0 + x) / (1.0 + x * x);
    }
    partial[i] = sum * width;
}
