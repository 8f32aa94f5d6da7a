// The libraries here are files of text, which their size tells apart.
#include "backends/cuda/toolkit.hpp"

#include "tests/fixtures.hpp"

namespace shunt::test {
namespace {

using testing::HasSubstr;
using testing::Not;

void install(const std::filesystem::path& folder, std::initializer_list<const char*> files, size_t bytes) {
  std::filesystem::create_directories(folder);
  for (const char* file : files) std::ofstream(folder / file) << std::string(bytes, '.');
}

void install_cuda_12(const std::filesystem::path& folder, size_t bytes) {
  install(folder,
          {"libcublas.so.12", "libnvrtc.so.12", "libcusolver.so.11", "libcufft.so.11", "libcusparse.so.12"},
          bytes);
}

TEST(Toolkit, IsFoundInACondaEnvironmentWhateverItsName) {
  const std::string prefix = scratch_folder() + "/my [env]*";
  install_cuda_12(prefix + "/lib", 101);
  const Variable conda("CONDA_PREFIX", prefix);
  EXPECT_THAT(cuda::toolkit_lines(), HasSubstr("libcusolver.so.11 (101)"));
}

TEST(Toolkit, ACompleteSetIsNotMixedWithWheelsThatComeFirst) {
  const std::string packages = scratch_folder();
  const std::string prefix = scratch_folder();
  install(packages + "/lib/python3.12/site-packages/nvidia/cublas/lib", {"libcublas.so.12"}, 102);
  install_cuda_12(prefix + "/lib", 103);
  const Variable wheels("VIRTUAL_ENV", packages);
  const Variable conda("CONDA_PREFIX", prefix);
  EXPECT_THAT(cuda::toolkit_lines(), HasSubstr("libcublas.so.12 (103)"));
  EXPECT_THAT(cuda::toolkit_lines(), Not(HasSubstr("(102)")));

  install_cuda_12(packages + "/lib/python3.12/site-packages/nvidia/cublas/lib", 102);
  EXPECT_THAT(cuda::toolkit_lines(), HasSubstr("libcublas.so.12 (102)"));
}

TEST(Toolkit, AnOldDriverIsNamedAsTheCause) {
  EXPECT_ERROR(cuda::choose_toolkit(11080, 90), "Install version 525 or later");
}

}  // namespace
}  // namespace shunt::test
