// The portfolio of least variance, from a history of returns, with Eigen: portfolio [ASSETS]
//
// Eigen calls the system's BLAS and LAPACK only if it is compiled with EIGEN_USE_BLAS and EIGEN_USE_LAPACKE.
#include <Eigen/Cholesky>
#include <cstdio>

int main(int count, char** arguments) {
  const Eigen::Index assets = count > 1 ? std::strtol(arguments[1], nullptr, 10) : 6000;
  if (assets < 1) {
    std::fputs("usage: portfolio [ASSETS]\n", stderr);
    return 2;
  }
  const Eigen::Index days = 2 * assets;
  constexpr Eigen::Index sectors = 30;
  Eigen::MatrixXd returns = 0.02 * Eigen::MatrixXd::Random(days, assets);
  returns.noalias() +=
      0.01 * Eigen::MatrixXd::Random(days, sectors) * Eigen::MatrixXd::Random(sectors, assets);
  returns.rowwise() -= returns.colwise().mean().eval();

  Eigen::MatrixXd covariance = Eigen::MatrixXd::Zero(assets, assets);
  covariance.selfadjointView<Eigen::Lower>().rankUpdate(returns.transpose(),
                                                        1.0 / static_cast<double>(days - 1));
  const Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>> factor(covariance);
  if (factor.info() != Eigen::Success) {
    std::fputs("the covariance is not positive definite\n", stderr);
    return 1;
  }
  Eigen::VectorXd weights = factor.solve(Eigen::VectorXd::Ones(assets));
  weights /= weights.sum();

  std::printf("daily deviation: %.4e\n",
              (returns * weights).norm() / std::sqrt(static_cast<double>(days - 1)));
  std::printf("assets sold short: %td\n", (weights.array() < 0).count());
  return 0;
}
