#include "collectors/device/identity.hpp"

#include <boost/algorithm/string/trim.hpp>
#include <fmt/ranges.h>

#include <cstring>
#include <fstream>
#include <set>
#include <vector>

#include "harness/util/text.hpp"

namespace perfcheck {
namespace {

std::string read_cpu_model() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    if (line.starts_with("model name")) return boost::trim_copy(line.substr(line.find(':') + 1));
  }
  return "unknown CPU";
}

}  // namespace

std::string format_uuid(const Device& device) {
  return fmt::format("{:02x}", fmt::join(device.uuid, ""));
}

std::string get_model_name(const Device& device) {
  return to_utf8({device.name.data(), strnlen(device.name.data(), device.name.size())});
}

std::string format_cuda_version(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

Machine make_gpu_machine(std::span<const Device> devices, int cuda_version) {
  std::set<std::string> models;
  std::set<std::string> uuids;
  for (const Device& device : devices) {
    models.insert(get_model_name(device));
    uuids.insert(format_uuid(device));
  }
  Machine machine = make_machine_from_models(models);
  machine.device_digest = compute_digest(std::vector(uuids.begin(), uuids.end()));
  machine.cuda = format_cuda_version(cuda_version);
  return machine;
}

Machine make_machine_from_models(const std::set<std::string>& models) {
  const std::string model = fmt::to_string(fmt::join(models, " + "));
  return {.key = make_gpu_key(model), .model = model};
}

Device make_device_from_model(std::string_view model) {
  Device device;
  model.copy(device.name.data(), device.name.size());
  return device;
}

Machine get_cpu_machine() {
  static const std::string model = to_utf8(read_cpu_model());
  return {.key = make_cpu_key(model), .model = model};
}

}  // namespace perfcheck
