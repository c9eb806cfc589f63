// Lists the GPUs visible to a workload: perfcheck-devices [FILE]
// This is a separate executable because CUDA reads CUDA_VISIBLE_DEVICES only once, and is not
// fork-safe.
//
// With FILE, it writes a `DeviceList` to that file. Otherwise it prints the GPU names, and exits
// with status 1 if there are none.

#include <cstdio>

#include "collectors/device/driver.hpp"

int main(int argc, char** argv) {
  perfcheck::DeviceList list;
  if (const auto driver = perfcheck::load_driver()) {
    const CUresult result = driver->initialize(0);
    list = perfcheck::query_devices(*driver);
    list.init_error = result;
  }
  if (argc < 2) {
    for (const perfcheck::Device& device : list.get_devices()) std::puts(device.name.data());
    return list.device_count > 0 ? 0 : 1;
  }
  std::FILE* file = std::fopen(argv[1], "wb");
  if (file != nullptr && std::fwrite(&list, sizeof list, 1, file) == 1 && std::fclose(file) == 0)
    return 0;
  std::perror(argv[1]);
  return 1;
}
