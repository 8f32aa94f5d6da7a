// Work across the ranks of an MPI job, beside its peers. The first rank prints a line of JSON.
//
//     bench_ranks all_gather SIZE ROUNDS       a square float32 product
//     bench_ranks reduce_scatter SIZE ROUNDS
//     bench_ranks row DEVICE ROUNDS            5,120 floats between two ranks
#include <shunt/mpi.hpp>

#include "timing.hpp"

using namespace shunt;

namespace {

Array computed(Array x) {
  eval(x);
  return x;
}

void report(mpi::Group& group, const std::vector<Contender>& contenders, int rounds,
            const std::function<bool()>& is_right) {
  const std::string times = time_in_turns(contenders, rounds, [&] { group.barrier(); });
  if (!is_right()) throw Error("the result is wrong");
  if (group.rank() == 0) std::printf("{%s}\n", times.c_str());
}

void product(mpi::Group& group, bool gathers, int64_t size, int rounds) {
  random::Generator generator(1);
  const Array whole_a = random::normal(generator, {size, size}, float32);
  const Array whole_b = random::normal(generator, {size, size}, float32);
  const Indices rows{group.block(size)};
  const Indices columns{Slice{}, group.block(size)};
  const Array a = computed(whole_a[gathers ? rows : columns]);
  const Array b = computed(whole_b[gathers ? columns : rows]);
  Array overlapped;
  Array in_turn;
  const auto local = [&] {
    for (int64_t stage = 0; stage < group.size(); ++stage)
      eval(matmul(gathers ? a : a[Slice{stage * size / group.size(), (stage + 1) * size / group.size()}], b));
  };
  const auto schedule = [&] {
    overlapped = {};
    overlapped = computed(gathers ? group.all_gather_matmul(a, b) : group.matmul_reduce_scatter(a, b));
  };
  const auto collective = [&] {
    in_turn = {};
    in_turn = computed(gathers ? matmul(group.all_gather(a), b) : group.reduce_scatter(matmul(a, b)));
  };
  report(group, {{"local", local}, {"schedule", schedule}, {"collective", collective}}, rounds,
         [&] { return (max(abs(overlapped - in_turn)) / max(abs(in_turn))).item<float>() < 1e-4; });
}

// On a device, each row also goes through a kernel there, as it would in a model.
void row(mpi::Group& group, const std::string& device, int rounds) {
  if (group.size() != 2) throw Error("it takes two ranks");
  constexpr int width = 5120;
  constexpr int calls = 400;
  const int peer = 1 - group.rank();
  std::vector<float> sent(width, static_cast<float>(group.rank()));
  std::vector<float> received(width);
  const auto bare = [&] {
    for (int call = 0; call < calls; ++call) {
      MPI_Sendrecv(sent.data(), width, MPI_FLOAT, peer, 0, received.data(), width, MPI_FLOAT, peer, 0,
                   MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      sent.swap(received);
    }
  };
  Array on_host = asarray(sent);
  const auto host = [&] {
    for (int call = 0; call < calls; ++call) on_host = group.exchange(on_host, peer);
  };
  Array on_device = on_host;
  const auto through_the_device = [&] {
    const Placement there(device);
    for (int call = 0; call < calls; ++call) on_device = computed(abs(group.exchange(on_device, peer)));
  };
  // Processes take turns on a card. These two show what the row costs without the turns, and they without it.
  const auto through_one_ranks_device = [&] { group.rank() == 0 ? through_the_device() : host(); };
  const auto beside_a_kernel = [&] {
    const Placement there(device);
    for (int call = 0; call < calls; ++call) {
      on_host = group.exchange(on_host, peer);
      on_device = computed(abs(on_device));
    }
  };
  std::vector<Contender> contenders{{"bare", bare, calls}, {"host", host, calls}};
  if (device != "cpu") {
    contenders.push_back({"device", through_the_device, calls});
    contenders.push_back({"one_device", through_one_ranks_device, calls});
    contenders.push_back({"kernel", beside_a_kernel, calls});
  }
  report(group, contenders, rounds, [&] {
    return all(group.exchange(on_host, peer) + group.exchange(on_device, peer) == 2 * peer).item<bool>();
  });
}

}  // namespace

int main(int count, char** arguments) try {
  const std::vector<std::string> words(arguments + 1, arguments + count);
  mpi::Group group;
  const int rounds = std::stoi(words.at(2));
  words[0] == "row" ? row(group, words[1], rounds)
                    : product(group, words[0] == "all_gather", std::stoll(words[1]), rounds);
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
