#include <shunt/plugin_kit.hpp>

namespace {

class Backend : public shunt::plugin::Backend {
 public:
  std::string fingerprint() override { return ""; }
  int count_devices() override { return 0; }
  void describe(int /*index*/, shunt_device_info& /*info*/) override {}
  std::unique_ptr<shunt::plugin::Device> open(int /*index*/) override { return nullptr; }
};

}  // namespace

const shunt_plugin* shunt_plugin_entry(const shunt_host* host) {
  return shunt::plugin::table_for<Backend>(host, "outside", "1");
}
