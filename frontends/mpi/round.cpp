// A parcel begins with a label, which a small array follows in the same message. A larger one follows in
// chunks. MPI sees only memory that shunt owns, so a message that is given up can harm nothing.
#include "frontends/mpi/round.hpp"

#include <fmt/format.h>

#include <cstring>
#include <set>

#include "core/base/text.hpp"
#include "core/types/shape.hpp"
#include "frontends/mpi/lifetime.hpp"
#include "frontends/mpi/waiting.hpp"

namespace shunt::mpi {
namespace {

constexpr size_t most_bytes_with_a_label = size_t{64} << 10;
constexpr size_t chunk_bytes = size_t{4} << 20;
// Enough that one is staged while others travel. It bounds the staging of all parcels together.
constexpr size_t chunks_in_flight = 4;

struct Label {
  Call call;
  uint64_t sequence = 0;
  uint64_t bytes = 0;
  DType dtype = boolean;
};

constexpr size_t box_bytes = sizeof(Label) + most_bytes_with_a_label;

class Round {
 public:
  Round(Channel& channel, const Call& call, std::span<Parcel> parcels, size_t senders)
      : channel_(channel), call_(call), parcels_(parcels), sent_(parcels.size()), asked_for_(senders) {}
  Round(const Round&) = delete;
  Round& operator=(const Round&) = delete;
  ~Round() {
    for (Message& message : messages_) abandon(std::move(message.memory));
  }

  std::vector<Delivery> run(std::span<const int> senders);

 private:
  struct Message {
    enum class Kind { label_in, label_out, chunk_out, chunk_in };

    Kind kind;
    int peer;
    std::shared_ptr<const std::byte> memory;
    size_t number = 0;  ///< of the delivery, or of the chunk that is sent
  };
  using enum Message::Kind;

  void post(Message message, size_t bytes);
  void send_labels(size_t parcel);
  void send_chunks();
  void open_label(size_t delivery);
  void ask_for_a_chunk(size_t delivery);
  bool take_in_what_has_ended();
  void wait_for_a_message();
  [[noreturn]] void give_up() const;

  Channel& channel_;
  const Call& call_;
  std::span<Parcel> parcels_;
  std::vector<size_t> sent_;  ///< bytes of each parcel
  size_t chunks_sent_ = 0;
  std::vector<Delivery> deliveries_;
  std::vector<size_t> asked_for_;  ///< bytes of each delivery
  // In flight, in the same order.
  std::vector<Message> messages_;
  std::vector<MPI_Request> requests_;
  std::vector<int> ended_;
};

void Round::post(Message message, size_t bytes) {
  const auto& [kind, peer, memory, number] = messages_.emplace_back(std::move(message));
  MPI_Request* request = &requests_.emplace_back(MPI_REQUEST_NULL);
  const int count = static_cast<int>(bytes);
  const int tag = kind == label_in || kind == label_out ? label_tag : chunk_tag;
  check(kind == label_in || kind == chunk_in
            ? MPI_Irecv(const_cast<std::byte*>(memory.get()), count, MPI_BYTE, peer, tag,
                        channel_.communicator(), request)
            : MPI_Isend(memory.get(), count, MPI_BYTE, peer, tag, channel_.communicator(), request));
}

void Round::send_labels(size_t parcel) {
  auto& [takers, bytes, dtype] = parcels_[parcel];
  const size_t size = bytes ? bytes->size() : 0;
  const size_t enclosed = sent_[parcel] = size <= most_bytes_with_a_label ? size : 0;
  const std::byte* first_copy = nullptr;
  for (const int taker : takers) {
    Channel::Peer& peer = channel_.peer(taker);
    if (!peer.outbox) peer.outbox = detail::allocate_bytes(box_bytes);
    const Label label{call_, peer.calls_completed + 1, size, dtype};
    std::memcpy(peer.outbox.get(), &label, sizeof label);
    std::byte* contents = peer.outbox.get() + sizeof label;
    if (first_copy != nullptr) {
      std::memcpy(contents, first_copy, enclosed);
    } else if (bytes) {
      bytes->read(0, {contents, enclosed});
      first_copy = contents;
    }
    post({label_out, taker, peer.outbox}, sizeof label + enclosed);
  }
}

// The parcel that is furthest behind goes next, so that all links are busy.
void Round::send_chunks() {
  while (true) {
    std::optional<size_t> next;
    for (size_t i = 0; i < parcels_.size(); ++i) {
      const auto& [takers, bytes, dtype] = parcels_[i];
      if (bytes && !takers.empty() && sent_[i] < bytes->size() && (!next || sent_[i] < sent_[*next]))
        next = i;
    }
    if (!next) return;
    std::set<size_t> in_flight;
    for (const Message& message : messages_) {
      if (message.kind == chunk_out) in_flight.insert(message.number);
    }
    auto& [takers, bytes, dtype] = parcels_[*next];
    if (in_flight.size() == chunks_in_flight || !bytes) return;
    const size_t size = std::min(chunk_bytes, bytes->size() - sent_[*next]);
    const std::shared_ptr<const std::byte> chunk = bytes->piece(sent_[*next], size);
    for (const int taker : takers) post({chunk_out, taker, chunk, chunks_sent_}, size);
    sent_[*next] += size;
    ++chunks_sent_;
  }
}

void Round::open_label(size_t delivery) {
  const int sender = deliveries_[delivery].sender;
  const Channel::Peer& peer = channel_.peer(sender);
  Label label;
  std::memcpy(&label, peer.inbox.get(), sizeof label);
  const uint64_t sequence = peer.calls_completed + 1;
  if (label.sequence != sequence || !label.call.agrees_with(call_)) {
    throw Error(fmt::format("the ranks disagree: call {} of rank {} is {}, but call {} of rank {} is {}",
                            sequence, channel_.rank(), call_.description(), label.sequence, sender,
                            label.call.description()));
  }
  deliveries_[delivery] = {sender, label.call, label.dtype, label.bytes, detail::allocate_bytes(label.bytes)};
  if (label.bytes > most_bytes_with_a_label) return;
  std::memcpy(deliveries_[delivery].memory.get(), peer.inbox.get() + sizeof label, label.bytes);
  asked_for_[delivery] = label.bytes;
}

void Round::ask_for_a_chunk(size_t delivery) {
  const Delivery& into = deliveries_[delivery];
  size_t& offset = asked_for_[delivery];
  const size_t size = std::min(chunk_bytes, into.bytes - offset);
  if (size > 0) post({chunk_in, into.sender, {into.memory, into.memory.get() + offset}, delivery}, size);
  offset += size;
}

bool Round::take_in_what_has_ended() {
  int count = 0;
  ended_.resize(requests_.size());
  check(MPI_Testsome(static_cast<int>(requests_.size()), requests_.data(), &count, ended_.data(),
                     MPI_STATUSES_IGNORE));
  if (count <= 0) return false;
  for (const int index : std::span(ended_).first(static_cast<size_t>(count))) {
    const Message message = std::move(messages_[static_cast<size_t>(index)]);
    if (message.kind == label_in) open_label(message.number);
    if (message.kind == chunk_in) ask_for_a_chunk(message.number);
  }
  // MPI has made the requests that ended null.
  std::erase_if(messages_, [](const Message& message) { return !message.memory; });
  std::erase(requests_, MPI_REQUEST_NULL);
  return true;
}

// A rank whose label has come may itself be waiting for one whose label has not, and one that sends no more
// chunks, for one that takes none.
void Round::give_up() const {
  note_a_silent_rank(channel_.timeout());
  const Message::Kind surest = std::ranges::min(messages_, {}, &Message::kind).kind;
  std::set<int> ranks;
  for (const Message& message : messages_) {
    if (message.kind == surest) ranks.insert(message.peer);
  }
  throw Error(fmt::format(
      "rank {} has waited {} for {} {} in call {}, which is {}. SHUNT_TIMEOUT or set_timeout "
      "sets that limit",
      channel_.rank(), format_seconds(channel_.timeout()), ranks.size() == 1 ? "rank" : "ranks",
      fmt::join(ranks, ", "), channel_.peer(*ranks.begin()).calls_completed + 1, call_.description()));
}

void Round::wait_for_a_message() {
  for (const Waiting waiting; !take_in_what_has_ended();) {
    const Seconds waited = waiting.pause(channel_.works_beside());
    constexpr Seconds usual_wait = 100e-6;
    if (waited > usual_wait) channel_.heed_notices();
    if (waited > channel_.timeout()) give_up();
  }
}

std::vector<Delivery> Round::run(std::span<const int> senders) {
  const size_t labels = 2 * std::max(senders.size(), parcels_.size());
  messages_.reserve(labels);
  requests_.reserve(labels);
  for (const int sender : senders) {
    Channel::Peer& peer = channel_.peer(sender);
    if (!peer.inbox) peer.inbox = detail::allocate_bytes(box_bytes);
    post({label_in, sender, peer.inbox, deliveries_.size()}, box_bytes);
    deliveries_.push_back({sender});
  }
  for (size_t parcel = 0; parcel < parcels_.size(); ++parcel) send_labels(parcel);
  // A chunk that is given up keeps its whole array, so none is posted before the ranks agree.
  while (std::ranges::count(messages_, label_in, &Message::kind) > 0) wait_for_a_message();
  for (size_t chunk = 0; chunk < chunks_in_flight; ++chunk) {
    for (size_t delivery = 0; delivery < deliveries_.size(); ++delivery) ask_for_a_chunk(delivery);
  }
  for (send_chunks(); !messages_.empty(); send_chunks()) wait_for_a_message();
  return std::move(deliveries_);
}

}  // namespace

Array Delivery::as_array(const Shape& shape) {
  if (static_cast<size_t>(element_count(shape)) * bytes_of(dtype) != bytes) {
    throw Error(
        fmt::format("rank {} has sent {} bytes for {} {}. Do all ranks run the same version of shunt?",
                    sender, bytes, name_of(dtype), to_string(shape)));
  }
  return detail::adopt_bytes(std::move(memory), dtype, shape);
}

std::vector<Delivery> trade(Channel& channel, const Call& call, std::span<Parcel> parcels,
                            std::span<const int> senders) {
  return Round(channel, call, parcels, senders.size()).run(senders);
}

}  // namespace shunt::mpi
