#include "runtime/profile/profile_json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/base/text.hpp"
#include "core/types/dtype.hpp"
#include "runtime/os/topology.hpp"

namespace shunt {
namespace {

using Json = nlohmann::ordered_json;

constexpr int format_version = 1;

constexpr std::array<std::pair<const char*, uint32_t>, 5> flag_names{
    {{"float64", SHUNT_DEVICE_FLOAT64},
     {"float16", SHUNT_DEVICE_FLOAT16},
     {"bfloat16", SHUNT_DEVICE_BFLOAT16},
     {"is_host_cpu", SHUNT_DEVICE_IS_HOST_CPU},
     {"portable_api", SHUNT_DEVICE_PORTABLE_API}}};

std::string text_of(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json json_of(const RateKey& key) { return {{"class", key.first}, {"dtype", name_of(key.second)}}; }

Json json_of(const RateKey& key, const RateCurve& curve) {
  Json json = json_of(key);
  for (const auto& [modelled, seconds] : curve.points())
    json["points"].push_back({{"modelled_seconds", modelled}, {"seconds", seconds}});
  return json;
}

Json json_of(const Tuning& tuning) {
  return {{"tile_bytes", tuning.tile_bytes},
          {"group_threads", tuning.shape.group_threads},
          {"group_percent", tuning.shape.group_percent}};
}

Json json_of(const DeviceProfile& profile) {
  Json json{{"start_seconds", profile.start},
            {"launch_seconds", profile.launch_latency},
            {"memory_bytes_per_second", profile.memory_bytes_per_second},
            {"preparation_seconds", profile.preparation},
            {"rates", Json::array()},
            {"routines", Json::object()},
            {"link", nullptr},
            {"tuning", json_of(profile.tuning)},
            {"tunings", Json::array()},
            {"timings", Json::array()}};
  for (const auto& [key, tuning] : profile.tunings)
    json["tunings"].emplace_back(json_of(key)).update(json_of(tuning));
  for (const auto& [from, peer] : profile.peers)
    json["peers"][from] = {{"latency_seconds", peer.latency}, {"bytes_per_second", peer.bytes_per_second}};
  for (const auto& [key, curve] : profile.timings) json["timings"].push_back(json_of(key, curve));
  for (const auto& [key, curve] : profile.rates) {
    for (const RateCurve::Point& point : curve.points()) {
      json["rates"].push_back({{"operation", key.first},
                               {"dtype", name_of(key.second)},
                               {"work", point.work},
                               {"seconds", point.seconds}});
    }
  }
  for (const DType dtype : blas_types) {
    for (const auto& [operation, its_type] : profile.routines) {
      if (its_type == dtype) json["routines"][name_of(dtype)].push_back(operation);
    }
  }
  if (profile.lacks_operations) json["lacks_operations"] = true;
  if (const auto& link = profile.link) {
    json["link"] = {{"latency_seconds", link->latency},
                    {"upload_bytes_per_second", link->upload_bytes_per_second},
                    {"download_bytes_per_second", link->download_bytes_per_second},
                    {"both_bytes_per_second", link->both_bytes_per_second},
                    {"bypasses_cache", link->staging.bypasses_cache},
                    {"core_bytes_per_second", link->core_bytes_per_second},
                    {"ring_slots", link->staging.slots},
                    {"copy_threads", link->staging.threads},
                    {"provisional", link->provisional}};
  }
  return json;
}

Json json_of(const DeviceRecord& device) {
  const DeviceFacts& facts = device.facts;
  Json json{{"id", device.id},
            {"name", facts.name},
            {"memory_bytes", facts.memory_bytes},
            {"compute_units", facts.compute_units},
            {"compute_capability", facts.capability},
            {"driver", facts.driver},
            {"address", facts.address}};
  for (const auto& [name, flag] : flag_names) json[name] = facts.has(flag);
  json["measured"] = device.profile ? json_of(*device.profile) : Json();
  return json;
}

/// In `object`, and no less than `least`. Beyond 1e30, a product of figures might overflow.
double figure(const Json& object, const std::string& name, double least = 0, double most = 1e30) {
  const Json& json = object.at(name);
  const double value = json.is_number() ? json.get<double>() : NAN;
  if (value >= least && value <= most) return value;
  const std::string expected =
      least > 0 && least < 1 ? "a positive number" : fmt::format("a number from {} to {}", least, most);
  throw Error(fmt::format("\"{}\" is {:.40}, but must be {}", name, json.dump(-1, ' ', true), expected));
}

double positive(const Json& object, const std::string& name) { return figure(object, name, 1e-30); }

/// For a member that a profile written by hand may leave out.
template <class T>
T figure_or(const Json& object, const std::string& name, T otherwise, double least, double most) {
  return object.contains(name) ? static_cast<T>(figure(object, name, least, most)) : otherwise;
}

DType dtype_named(const Json& name) {
  for (shunt_dtype each = SHUNT_BOOL; shunt_dtype_bytes(each) != 0; ++each) {
    if (name == name_of(static_cast<DType>(each))) return static_cast<DType>(each);
  }
  throw Error(fmt::format("{:.40} is no type", name.dump(-1, ' ', true)));
}

RateKey key_from(const Json& json) { return {json.at("class"), dtype_named(json.at("dtype"))}; }

RateCurve curve_from(const Json& json) {
  RateCurve curve;
  for (const Json& point : json.at("points"))
    curve.observe(positive(point, "modelled_seconds"), positive(point, "seconds"));
  if (curve.points().empty()) throw Error("a timing has no points");
  return curve;
}

Tuning tuning_from(const Json& json) {
  const auto threads = static_cast<uint64_t>(figure(json, "group_threads", 0, 1024));
  return {static_cast<size_t>(figure(json, "tile_bytes", 1 << 16, 1 << 30)),
          {static_cast<int64_t>(std::bit_floor(threads)),
           static_cast<int64_t>(figure(json, "group_percent", 0, 1600))}};
}

LinkProfile link_from(const Json& json) {
  const LinkProfile usual;
  return {figure(json, "latency_seconds"),
          positive(json, "upload_bytes_per_second"),
          positive(json, "download_bytes_per_second"),
          positive(json, "both_bytes_per_second"),
          json.at("provisional").get<bool>(),
          figure_or(json, "core_bytes_per_second", usual.core_bytes_per_second, 1, 1e30),
          {figure_or(json, "ring_slots", usual.staging.slots, 2, Staging::most_slots),
           figure_or(json, "copy_threads", usual.staging.threads, 0, 4096),
           json.at("bypasses_cache").get<bool>()}};
}

DeviceProfile profile_from(const Json& json) {
  DeviceProfile profile{.start = figure(json, "start_seconds"),
                        .launch_latency = figure(json, "launch_seconds"),
                        .lacks_operations = json.value("lacks_operations", false)};
  for (const auto& entry : json.at("preparation_seconds").items())
    profile.preparation[entry.key()] = figure(json.at("preparation_seconds"), entry.key());
  for (const Json& rate : json.at("rates")) {
    profile.rates[{rate.at("operation"), dtype_named(rate.at("dtype"))}].observe(positive(rate, "work"),
                                                                                 positive(rate, "seconds"));
  }
  // It is measured with a fused program.
  const bool has_bandwidth = profile.curve_for(SHUNT_OPERATION_FUSED, float32) != nullptr;
  profile.memory_bytes_per_second = figure(json, "memory_bytes_per_second", has_bandwidth ? 1e-30 : 0);
  for (const auto& entry : json.at("routines").items()) {
    for (const Json& operation : entry.value()) profile.routines.emplace(operation, dtype_named(entry.key()));
  }
  if (const Json& link = json.at("link"); !link.is_null()) profile.link = link_from(link);
  const Json peers = json.value("peers", Json::object());
  for (const auto& entry : peers.items()) {
    profile.peers[entry.key()] = {figure(entry.value(), "latency_seconds"),
                                  positive(entry.value(), "bytes_per_second")};
  }
  if (json.contains("tuning")) profile.tuning = tuning_from(json.at("tuning"));
  for (const Json& entry : json.value("tunings", Json::array()))
    profile.tunings[key_from(entry)] = tuning_from(entry);
  for (const Json& entry : json.value("timings", Json::array()))
    profile.timings[key_from(entry)] = curve_from(entry);
  return profile;
}

DeviceRecord record_from(const Json& json) {
  DeviceRecord device{
      .id = json.at("id"),
      .facts = {json.at("name"), json.at("driver"), json.at("compute_capability"), json.at("address"),
                static_cast<uint64_t>(figure(json, "memory_bytes", 0, 1e18)),
                static_cast<uint32_t>(figure(json, "compute_units", 0, 1e9))}};
  for (const auto& [name, flag] : flag_names) {
    if (json.at(name).get<bool>()) device.facts.flags |= flag;
  }
  if (!json.at("measured").is_null())
    device.profile = std::make_shared<DeviceProfile>(profile_from(json.at("measured")));
  return device;
}

}  // namespace

std::string write_profile(const std::string& fingerprint, const std::vector<DeviceRecord>& devices) {
  Json json{{"version", format_version}, {"fingerprint", fingerprint}, {"devices", Json::array()}};
  for (const DeviceRecord& device : devices) json["devices"].push_back(json_of(device));
  return text_of(json);
}

std::vector<DeviceRecord> read_profile(const std::string& text, const std::string& fingerprint) {
  try {
    const Json json = Json::parse(text);
    if (json.at("version") != format_version || json.at("fingerprint") != fingerprint) return {};
    std::vector<DeviceRecord> devices;
    for (const Json& device : json.at("devices")) devices.push_back(record_from(device));
    return devices;
  } catch (const Json::exception&) {
    return {};
  } catch (const Error&) {
    return {};
  }
}

std::string write_machine(const std::vector<DeviceRecord>& devices) {
  Json json{{"version", format_version}, {"devices", Json::array()}};
  for (const DeviceRecord& device : devices) json["devices"].push_back(json_of(device));
  return text_of(json);
}

std::vector<DeviceRecord> read_machine(const std::string& text) {
  std::vector<DeviceRecord> devices;
  std::string where;
  try {
    const Json json = Json::parse(text);
    if (const double version = figure(json, "version", 1); version > format_version) {
      throw Error(fmt::format("it has version {}, and this shunt reads version {}. Use a newer shunt",
                              version, format_version));
    }
    for (const Json& entry : json.at("devices")) {
      where = fmt::format("in {:.60}, ", entry.at("id").dump(-1, ' ', true));
      DeviceRecord device = record_from(entry);
      if (!device.profile || !entry.value("used", true)) continue;
      const bool is_cpu = device.id == "cpu";
      if (device.profile->link.has_value() == is_cpu)
        throw Error(is_cpu ? "there is a link" : "there is no link");
      if (is_cpu ? device.profile->curve_for(SHUNT_OPERATION_FUSED, float64) == nullptr
                 : device.profile->rates.empty())
        throw Error("there are no rates");
      if (device.facts.memory_bytes == 0) throw Error("there is no memory");
      if (std::ranges::count(devices, device.id, &DeviceRecord::id) > 0)
        throw Error("the id is another device's too");
      devices.insert(is_cpu ? devices.begin() : devices.end(), std::move(device));
    }
  } catch (const Json::exception& failure) {
    const std::string_view cause = failure.what();  // which begins with a code in brackets
    throw Error(
        fmt::format("it is damaged: {}{:.200}", where, printable(cause.substr(cause.find("] ") + 2))));
  } catch (const Error& failure) {
    throw Error(where + failure.what());
  }
  if (devices.empty() || devices.front().id != "cpu")
    throw Error("it has no measurements of a CPU. Make it with `shunt profile export`");
  return devices;
}

std::string write_timings(const TimingRecords& records) {
  Json json{{"version", format_version}, {"timings", Json::array()}};
  for (const auto& [key, record] : records) {
    json["timings"]
        .emplace_back(json_of(key, record.curve))
        .update({{"seen", record.unix_seconds},
                 {"passed_over_seconds", record.passed_over_seconds},
                 {"tries", record.tries}});
  }
  return text_of(json);
}

TimingRecords read_timings(const std::string& text) {
  try {
    const Json json = Json::parse(text);
    if (json.at("version") != format_version) return {};
    TimingRecords records;
    for (const Json& entry : json.at("timings")) {
      records[key_from(entry)] = {curve_from(entry), positive(entry, "seen"),
                                  figure_or(entry, "passed_over_seconds", 0.0, 0, 1e30),
                                  figure_or(entry, "tries", 0, 0, 1e9)};
    }
    return records;
  } catch (const Json::exception&) {
    return {};
  } catch (const Error&) {
    return {};
  }
}

std::string write_device_list(const std::vector<DeviceRecord>& devices, const std::vector<std::string>& notes,
                              const std::vector<Rejection>& rejected,
                              const std::optional<std::vector<DeviceLink>>& links) {
  Json json{{"version", format_version}, {"devices", Json::array()}, {"rejected", Json::array()}};
  for (size_t i = 0; i < devices.size(); ++i) {
    Json device = json_of(devices[i]);
    device["used"] = notes[i].empty();
    device["note"] = notes[i];
    if (links) {
      const std::optional<int> node = numa_node_of(devices[i].facts);
      device["numa_node"] = node ? Json(*node) : Json();
    }
    json["devices"].push_back(std::move(device));
  }
  for (const Rejection& rejection : rejected) {
    json["rejected"].push_back({{"plugin", rejection.plugin}, {"reason", rejection.reason}});
  }
  if (links) json["links"] = Json::array();
  for (const DeviceLink& link : links.value_or(std::vector<DeviceLink>{})) {
    const auto if_measured = [&](double value) { return link.bytes_per_second > 0 ? Json(value) : Json(); };
    json["links"].push_back({{"from", link.from},
                             {"to", link.to},
                             {"kind", link.kind},
                             {"peer_access", link.has_peer_access},
                             {"bytes_per_second", if_measured(link.bytes_per_second)},
                             {"latency_seconds", if_measured(link.latency_seconds)}});
  }
  return text_of(json);
}

}  // namespace shunt
