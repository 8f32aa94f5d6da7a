#include "plugins/process/server.hpp"

#include <thread>

#include "plugins/loader.hpp"
#include "plugins/plugin_operation.hpp"
#include "plugins/process/protocol.hpp"
#include "plugins/process/staging.hpp"
#include "plugins/thread_state.hpp"

namespace shunt {
namespace {

using protocol::Call;

template <class Handle>
struct Served {
  Handle* handle = nullptr;
  PendingDownloads downloads;
  std::exception_ptr unheard_failure;
};
using ServedQueue = Served<shunt_queue>;
using ServedEvent = Served<shunt_event>;
using ServedStaging = std::shared_ptr<SharedStaging>;

/// Gives the program a handle, which is its own until it sends it back to be freed.
template <class Handle, class Create>
Served<Handle>* create(Create* function, shunt_device* device) {
  auto made = std::make_unique<Served<Handle>>();
  call_checked(function, device, &made->handle);
  return made.release();
}

class Server {
 public:
  Server(Channel& channel, std::string file, const shunt_host& host)
      : channel_(channel), file_(std::move(file)), host_(host) {}

  // The program takes the lowest free lane, so each thread has only to start the next.
  [[noreturn]] void serve(size_t lane) {
    LaneEnd end(channel_.lanes.at(lane), LaneEnd::Side::device);
    std::string request = end.receive();
    if (lane + 1 < Channel::lane_count) std::thread([this, lane] { serve(lane + 1); }).detach();
    for (;; request = end.receive()) end.send(answer(MessageReader(std::move(request))).bytes());
  }

 private:
  MessageWriter answer(MessageReader request) {
    const auto header = request.take<protocol::Header>();
    set_log_level(header.log_level);
    thread_state.hides_kernel_cache = header.hides_kernel_cache;
    try {
      MessageWriter reply(shunt_status{SHUNT_OK});
      if (header.call <= Call::open) {
        call_plugin(header.call, request, reply);
      } else if (header.call <= Call::create_event) {
        call_device(header.call, request, reply);
      } else {
        call_queue(header.call, request, reply);
      }
      return reply;
    } catch (const DeviceError& failure) {
      return MessageWriter(failure.status(), std::string_view(failure.what()));
    } catch (const std::exception& failure) {
      return MessageWriter(shunt_status{SHUNT_FAILED}, std::string_view(failure.what()));
    }
  }

  void load(MessageWriter& reply) {
    table_ = load_plugin(file_, host_).table();
    reply.add(std::string_view(table_.name), std::string_view(table_.version), table_.program_version,
              table_.set_option != nullptr, table_.describe_link != nullptr);
    for (const shunt_operation* operation : operations_of(table_))
      reply.add(std::string_view(operation->name));
  }

  void call_plugin(Call call, MessageReader& request, MessageWriter& reply) {
    if (call == Call::load) {
      load(reply);
    } else if (call == Call::set_option) {
      const std::string name = request.take_text();
      call_checked(table_.set_option, name.c_str(), request.take_text().c_str());
    } else if (call == Call::fingerprint) {
      std::string text(request.take<size_t>(), '\0');
      call_checked(table_.fingerprint, text.data(), text.size());
      reply.add(std::string_view(text.data(), strnlen(text.data(), text.size())));
    } else if (call == Call::count_devices) {
      int32_t count = 0;
      call_checked(table_.count_devices, &count);
      reply.add(count);
    } else if (call == Call::describe) {
      shunt_device_info info{.size = sizeof info};
      call_checked(table_.describe, request.take<int32_t>(), &info);
      reply.add(info);
    } else if (call == Call::describe_link) {
      shunt_link_info info{.size = sizeof info};
      const auto from = request.take<int32_t>();
      call_checked(table_.describe_link, from, request.take<int32_t>(), &info);
      reply.add(info);
    } else if (call == Call::open) {
      shunt_device* device = nullptr;
      call_checked(table_.open, request.take<int32_t>(), &device);
      reply.add(device);
    } else if (table_.begin_range != nullptr) {
      call == Call::begin_range ? table_.begin_range(request.take_text().c_str()) : table_.end_range();
    }
  }

  void call_device(Call call, MessageReader& request, MessageWriter& reply) const {
    auto* device = request.take<shunt_device*>();
    if (call == Call::close) {
      table_.close(device);
    } else if (call == Call::supports) {
      reply.add(table_.supports(device, protocol::ReceivedKernel(request).get()));
    } else if (call == Call::prepare) {
      shunt_readiness readiness = SHUNT_READY;
      const auto may_be_slow = request.take<int32_t>();
      if (table_.prepare != nullptr) {
        call_checked(table_.prepare, device, protocol::ReceivedKernel(request).get(), may_be_slow,
                     &readiness);
      }
      reply.add(readiness);
    } else if (call == Call::allocate) {
      shunt_buffer* buffer = nullptr;
      call_checked(table_.allocate, device, request.take<size_t>(), &buffer);
      reply.add(buffer);
    } else if (call == Call::release) {
      table_.release(device, request.take<shunt_buffer*>());
    } else if (call == Call::allocate_pinned) {
      const auto staging = std::make_shared<SharedStaging>(table_, device, request.take<size_t>());
      reply.add(new ServedStaging(staging), staging->offset_in_file());
    } else if (call == Call::release_pinned) {
      delete request.take<ServedStaging*>();
    } else if (call == Call::create_queue) {
      reply.add(create<shunt_queue>(table_.create_queue, device));
    } else {
      reply.add(create<shunt_event>(table_.create_event, device));
    }
  }

  void call_queue(Call call, MessageReader& request, MessageWriter& reply) const {
    if (call == Call::poll || call == Call::destroy_event) return call_event(call, request, reply);
    ServedQueue& queue = *request.take<ServedQueue*>();
    if (call == Call::destroy_queue) {
      table_.destroy_queue(queue.handle);
      delete &queue;
    } else if (call == Call::record) {
      if (queue.unheard_failure) std::rethrow_exception(std::exchange(queue.unheard_failure, nullptr));
      ServedEvent& event = *request.take<ServedEvent*>();
      call_checked(table_.record, queue.handle, event.handle);
      event.downloads = queue.downloads;
    } else if (call == Call::wait) {
      const ServedEvent& event = *request.take<ServedEvent*>();
      call_checked(table_.wait, queue.handle, event.handle);
      queue.downloads.add(event.downloads);
    } else if (call == Call::copy_from_peer) {
      const auto copy = request.take<shunt_peer_copy>();
      call_checked(table_.copy_from_peer, queue.handle, &copy);
    } else if (call == Call::launch) {
      call_checked(table_.launch, queue.handle, protocol::ReceivedKernel(request).get());
    } else if (call == Call::launch_deferred) {
      launch_all(queue, request);
    } else {
      copy(call == Call::upload, queue, request);
    }
  }

  void launch_all(ServedQueue& queue, MessageReader& request) const try {
    while (!request.is_empty() && !queue.unheard_failure)
      call_checked(table_.launch, queue.handle, protocol::ReceivedKernel(request).get());
  } catch (const std::exception&) {
    queue.unheard_failure = std::current_exception();
  }

  void call_event(Call call, MessageReader& request, MessageWriter& reply) const {
    ServedEvent& event = *request.take<ServedEvent*>();
    if (call == Call::destroy_event) {
      table_.destroy_event(event.handle);
      delete &event;
      return;
    }
    int32_t is_done = 0;
    call_checked(table_.poll, event.handle, &is_done);
    if (is_done != 0) event.downloads.deliver();
    reply.add(is_done);
  }

  void copy(bool is_upload, ServedQueue& queue, MessageReader& request) const {
    const ServedStaging& staging = *request.take<ServedStaging*>();
    auto copy = request.take<shunt_copy>();
    copy.host = staging->for_the_plugin() + request.take<size_t>();
    if (is_upload && staging->has_a_twin()) staging->copy_to_twin(copy);
    call_checked(is_upload ? table_.upload : table_.download, queue.handle, &copy);
    if (!is_upload && staging->has_a_twin()) queue.downloads.add(staging, copy);
  }

  Channel& channel_;
  std::string file_;
  const shunt_host& host_;
  shunt_plugin table_{};
};

}  // namespace

void serve_plugin(Channel& channel, const std::string& file, const shunt_host& host) {
  Server(channel, file, host).serve(0);
}

}  // namespace shunt
