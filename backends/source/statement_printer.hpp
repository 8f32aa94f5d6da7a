#pragma once

#include <shunt/programs.hpp>
#include <string>

namespace shunt::source {

/// The name of a step's value. A thread has one for each of its elements.
inline std::string value_name(int32_t step, int element = 0) {
  return "v" + std::to_string(step) + "_" + std::to_string(element);
}

/// Prints a program's statements, which it is given in their order, for a thread with one element. With
/// subgroups, the `subgroup` neighbouring threads that have that element do all alike, but share out its
/// loops of sums.
class StatementPrinter {
 public:
  StatementPrinter(const shunt_kernel& kernel, bool has_subgroups)
      : kernel_(kernel), has_subgroups_(has_subgroups) {}

  std::string print(int32_t index);

 private:
  struct Block {
    std::string ending;
    std::string free_threads;  ///< those of the subgroup that are not yet shared out
  };

  std::string begin_shared_loop(int32_t index);

  const shunt_kernel& kernel_;
  bool has_subgroups_;
  std::vector<Block> open_{{"", "subgroup"}};
};

}  // namespace shunt::source
