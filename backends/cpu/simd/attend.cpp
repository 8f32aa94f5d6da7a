#include "backends/cpu/simd/lanes.hpp"

namespace shunt::cpu::SHUNT_ISA {
namespace {

constexpr auto lanes = static_cast<int64_t>(sizeof(Floats) / sizeof(float));
// Independent sums, to hide the latency of an addition.
constexpr int64_t chains = 4;

float dot(const float* x, const float* y, int64_t width) {
  Floats sums[chains]{};
  int64_t i = 0;
  for (; i + (chains * lanes) <= width; i += chains * lanes) {
    for (int64_t chain = 0; chain < chains; ++chain)
      sums[chain] += load<Floats>(x + i + (chain * lanes)) * load<Floats>(y + i + (chain * lanes));
  }
  const Floats all = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t lane = 0; lane < lanes; ++lane) sum += all[lane];
  for (; i < width; ++i) sum += x[i] * y[i];
  return sum;
}

void add_weighted_rows(const AttentionStep& step, float rescale, const float* weights) {
  int64_t i = 0;
  for (; i + (chains * lanes) <= step.width; i += chains * lanes) {
    Floats sums[chains];
    for (int64_t chain = 0; chain < chains; ++chain)
      sums[chain] = rescale * load<Floats>(step.sum + i + (chain * lanes));
    for (int64_t row = 0; row < step.row_count; ++row) {
      for (int64_t chain = 0; chain < chains; ++chain)
        sums[chain] += weights[row] * load<Floats>(step.rows[row] + i + (chain * lanes));
    }
    memcpy(step.sum + i, static_cast<const void*>(sums), sizeof sums);
  }
  for (; i < step.width; ++i) {
    step.sum[i] *= rescale;
    for (int64_t row = 0; row < step.row_count; ++row) step.sum[i] += weights[row] * step.rows[row][i];
  }
}

}  // namespace

void attend(const AttentionStep& step) {
  const float scale = 1 / __builtin_sqrtf(static_cast<float>(step.width));
  float scores[AttentionStep::most_rows];
  float highest = *step.highest;
  for (int64_t row = 0; row < step.row_count; ++row) {
    scores[row] = (dot(step.query, step.rows[row], step.width) * scale) + step.mask[row];
    if (scores[row] > highest) highest = scores[row];
  }
  for (int64_t row = 0; row < step.row_count; ++row) scores[row] -= highest;
  float weights[AttentionStep::most_rows];
  const void* const operand = scores;
  mathematical_loop_for(SHUNT_OP_EXP, SHUNT_FLOAT32)(weights, &operand, step.row_count);

  const float rescale = __builtin_expf(*step.highest - highest);
  float weight = 0;
  for (int64_t row = 0; row < step.row_count; ++row) weight += weights[row];
  *step.highest = highest;
  *step.weight = (*step.weight * rescale) + weight;
  add_weighted_rows(step, rescale, weights);
}

}  // namespace shunt::cpu::SHUNT_ISA
