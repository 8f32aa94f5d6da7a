#include "runtime/profile_json.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/dtype.hpp"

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

Json json_of(const DeviceProfile& profile) {
  Json json{{"start_seconds", profile.start},
            {"launch_seconds", profile.launch_latency},
            {"memory_bytes_per_second", profile.memory_bytes_per_second},
            {"preparation_seconds", profile.preparation},
            {"rates", Json::array()},
            {"routines", Json::object()},
            {"link", nullptr}};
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
  if (const auto& link = profile.link) {
    json["link"] = {{"latency_seconds", link->latency},
                    {"upload_bytes_per_second", link->upload_bytes_per_second},
                    {"download_bytes_per_second", link->download_bytes_per_second},
                    {"both_bytes_per_second", link->both_bytes_per_second},
                    {"bypasses_cache", link->bypasses_cache},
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

double not_negative(const Json& json) {
  const auto value = json.get<double>();
  if (!std::isfinite(value) || value < 0) throw Error("a figure is negative or not finite");
  return value;
}

double positive(const Json& json) {
  const double value = not_negative(json);
  if (value == 0) throw Error("a figure is zero");
  return value;
}

DType dtype_named(const Json& name) {
  for (const DType dtype : blas_types) {
    if (name == name_of(dtype)) return dtype;
  }
  throw Error("a rate has an unknown type");
}

DeviceProfile profile_from(const Json& json) {
  DeviceProfile profile{.start = not_negative(json.at("start_seconds")),
                        .launch_latency = not_negative(json.at("launch_seconds")),
                        .memory_bytes_per_second = not_negative(json.at("memory_bytes_per_second"))};
  for (const auto& entry : json.at("preparation_seconds").items()) {
    profile.preparation[entry.key()] = not_negative(entry.value());
  }
  for (const Json& rate : json.at("rates")) {
    profile.rates[{rate.at("operation"), dtype_named(rate.at("dtype"))}].observe(
        positive(rate.at("work")), positive(rate.at("seconds")));
  }
  for (const auto& entry : json.at("routines").items()) {
    for (const Json& operation : entry.value()) profile.routines.emplace(operation, dtype_named(entry.key()));
  }
  if (const Json& link = json.at("link"); !link.is_null()) {
    profile.link = {
        not_negative(link.at("latency_seconds")),       positive(link.at("upload_bytes_per_second")),
        positive(link.at("download_bytes_per_second")), positive(link.at("both_bytes_per_second")),
        link.at("bypasses_cache").get<bool>(),          link.at("provisional").get<bool>()};
  }
  return profile;
}

DeviceRecord record_from(const Json& json) {
  DeviceRecord device{.id = json.at("id"),
                      .facts = {json.at("name"), json.at("driver"), json.at("compute_capability"),
                                json.at("address"), json.at("memory_bytes"), json.at("compute_units")}};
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

std::string write_timings(const std::vector<TimingRecord>& records) {
  Json json{{"version", format_version}, {"timings", Json::array()}};
  for (const auto& [key, curve, unix_seconds] : records) {
    Json points = Json::array();
    for (const auto& [modelled, seconds] : curve.points())
      points.push_back({{"modelled_seconds", modelled}, {"seconds", seconds}});
    json["timings"].push_back(
        {{"class", key.first}, {"dtype", name_of(key.second)}, {"seen", unix_seconds}, {"points", points}});
  }
  return text_of(json);
}

std::vector<TimingRecord> read_timings(const std::string& text) {
  try {
    const Json json = Json::parse(text);
    if (json.at("version") != format_version) return {};
    std::vector<TimingRecord> records;
    for (const Json& entry : json.at("timings")) {
      TimingRecord record{
          {entry.at("class"), dtype_named(entry.at("dtype"))}, {}, positive(entry.at("seen"))};
      for (const Json& point : entry.at("points"))
        record.curve.observe(positive(point.at("modelled_seconds")), positive(point.at("seconds")));
      if (!record.curve.points().empty()) records.push_back(std::move(record));
    }
    return records;
  } catch (const Json::exception&) {
    return {};
  } catch (const Error&) {
    return {};
  }
}

std::string write_device_list(const std::vector<DeviceRecord>& devices, const std::vector<std::string>& notes,
                              const std::vector<Rejection>& rejected) {
  Json json{{"devices", Json::array()}, {"rejected", Json::array()}};
  for (size_t i = 0; i < devices.size(); ++i) {
    Json device = json_of(devices[i]);
    device["used"] = notes[i].empty();
    device["note"] = notes[i];
    json["devices"].push_back(std::move(device));
  }
  for (const Rejection& rejection : rejected) {
    json["rejected"].push_back({{"plugin", rejection.plugin}, {"reason", rejection.reason}});
  }
  return text_of(json);
}

}  // namespace shunt
