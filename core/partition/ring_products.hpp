// The two schedules of a product whose operands are sharded, for devices and for ranks alike. There is a
// stage for each rank of the ring, and the transfer for the next stage overlaps this stage's product.
//
// A ring has `rank()`, `size()` and `pass(block, index, work)`. That sends the block to the next rank, runs
// `work` meanwhile, and gives the block that the previous rank has sent, which has that index.
#pragma once

namespace shunt {

template <class Ring>
int rank_behind(const Ring& ring, int steps) {
  return (ring.rank() + ring.size() - steps) % ring.size();
}

/// The row blocks of the left factor go round. `multiply(block, index)` gets each, the rank's own first.
template <class Ring, class Block, class Multiply>
void all_gather_product(Ring& ring, Block held, const Multiply& multiply) {
  for (int stage = 0; stage + 1 < ring.size(); ++stage) {
    held = ring.pass(held, rank_behind(ring, stage + 1), [&] { multiply(held, rank_behind(ring, stage)); });
  }
  multiply(held, rank_behind(ring, ring.size() - 1));
}

/// Partial sums go round. `multiply(index)` gives the rank's term for a row block of the product, and
/// `add(sum, term, index)` the next sum. The result is the rank's own block.
template <class Ring, class Multiply, class Add>
auto product_reduce_scatter(Ring& ring, const Multiply& multiply, const Add& add) {
  auto sum = multiply(rank_behind(ring, 1));
  for (int stage = 1; stage < ring.size(); ++stage) {
    const int index = rank_behind(ring, stage + 1);
    decltype(sum) term;
    sum = ring.pass(sum, index, [&] { term = multiply(index); });
    sum = add(sum, term, index);
  }
  return sum;
}

}  // namespace shunt
