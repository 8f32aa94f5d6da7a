// The examples' loops, written by hand. They are compiled with the default options, which contract products and sums.
#include <curand_kernel.h>

constexpr int rows = 2500;
constexpr int terms = 4;

extern "C" __global__ void mandelbrot(int* picture, int pixels, int most_rounds, double left, double top, double pixel) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (column >= pixels || row >= pixels) return;
  const double re = left + pixel * column;
  const double im = top + pixel * row;
  double x = 0;
  double y = 0;
  int rounds = 0;
  for (; rounds < most_rounds && x * x + y * y <= 4.0; ++rounds) {
    const double next = x * x - y * y + re;
    y = 2.0 * x * y + im;
    x = next;
  }
  picture[(size_t)row * pixels + column] = rounds;
}

// The `Lanes` threads of a chain share out the rows.
template <int Lanes>
__device__ double log_likelihood(const double* __restrict__ x, const double* __restrict__ y, const double* beta) {
  double total = 0;
  for (int i = threadIdx.x % Lanes; i < rows; i += Lanes) {
    double eta = 0;
    for (int j = 0; j < terms; ++j) eta += x[j * rows + i] * beta[j];
    total += y[i] * eta - log1p(exp(eta));
  }
  for (int apart = Lanes / 2; apart > 0; apart /= 2) total += __shfl_xor_sync(~0u, total, apart);
  return total;
}

template <int Lanes>
__device__ void metropolis(double* last, const double* x, const double* y, int steps, double step_size) {
  const int chain = (blockIdx.x * blockDim.x + threadIdx.x) / Lanes;
  curandStatePhilox4_32_10_t generator;
  curand_init(1, chain, 0, &generator);
  double beta[terms] = {};
  double current = log_likelihood<Lanes>(x, y, beta);
  for (int step = 0; step < steps; ++step) {
    double proposal[terms];
    for (int j = 0; j < terms; ++j) proposal[j] = beta[j] + step_size * curand_normal_double(&generator);
    const double proposed = log_likelihood<Lanes>(x, y, proposal);
    if (log(curand_uniform_double(&generator)) < proposed - current) {
      for (int j = 0; j < terms; ++j) beta[j] = proposal[j];
      current = proposed;
    }
  }
  for (int j = 0; j < terms; ++j) last[chain * terms + j] = beta[j];
}

extern "C" __global__ void metropolis_1(double* last, const double* x, const double* y, int steps, double step_size) {
  metropolis<1>(last, x, y, steps, step_size);
}

extern "C" __global__ void metropolis_16(double* last, const double* x, const double* y, int steps, double step_size) {
  metropolis<16>(last, x, y, steps, step_size);
}

extern "C" __global__ void metropolis_32(double* last, const double* x, const double* y, int steps, double step_size) {
  metropolis<32>(last, x, y, steps, step_size);
}
