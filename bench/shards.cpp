// A bfloat16 product of sharded arrays in each schedule, beside the same on one device. It prints a line of
// JSON.
//
//     bench_shards DEVICES ROWS SIDE    ROWS x SIDE by SIDE x SIDE, on a list such as cuda:0,cuda:1
#include <shunt/shunt.hpp>

#include "timing.hpp"

using namespace shunt;

int main(int count, char** arguments) try {
  const std::vector<std::string> words(arguments + 1, arguments + count);
  const std::string& group = words.at(0);
  const std::string first = group.substr(0, group.find(','));
  const int64_t side = std::stoll(words.at(2));
  random::Generator generator(1);
  const Array a = random::normal(generator, {std::stoll(words[1]), side}, bfloat16);
  const Array b = random::normal(generator, {side, side}, bfloat16);
  const Placement on_the_first(first);
  eval(a, b);

  std::array<Array, 3> products;
  const auto multiplying = [&](size_t index, const std::string& devices, const Array& left,
                               const Array& right) {
    return [&product = products.at(index), devices, left, right] {
      const Placement there(devices);
      product = matmul(left, right);
      eval(product);
    };
  };
  const std::string times =
      time_in_turns({{"undivided", multiplying(0, first, a, b)},
                     {"all_gather", multiplying(1, group, shard(a, 0, group), shard(b, 1, group))},
                     {"reduce_scatter", multiplying(2, group, shard(a, 1, group), shard(b, 0, group))}},
                    21);
  for (const Array& product : std::span(products).subspan(1)) {
    if (!sharding_of(product)) throw Error("a product did not run on shards");
    const Array expected = astype(products[0], float32);
    if (!((max(abs(product - expected)) / max(abs(expected))).item<float>() < 0x1p-7))
      throw Error("a product is wrong");
  }
  std::printf("{%s}\n", times.c_str());
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
