// The driver's functions for modules and kernel functions.

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "tests/fakes/work.hpp"

struct CUmod_st {
  std::uint16_t registers = 0;
  int local_bytes = 0;
  CUfunction function = nullptr;
};

namespace fake {
namespace {

/// The next function reuses this handle, and its records keep this function's name.
thread_local CUfunction unloaded_function = nullptr;

/// Returns an empty view unless `image` is an ELF file, which ends with one of its header tables.
std::string_view get_cubin(const char* image) {
  if (!std::string_view(image).starts_with(ELFMAG)) return {};
  Elf64_Ehdr header{};
  std::memcpy(&header, image, sizeof header);
  return {image, std::max(header.e_shoff + (std::size_t{header.e_shnum} * header.e_shentsize),
                          header.e_phoff + (std::size_t{header.e_phnum} * header.e_phentsize))};
}

CUresult query_attribute(CUpti_CallbackId id, int& value, CUfunction_attribute attribute,
                         CUfunction function) {
  if (attribute != CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)
    report_violation("the fake driver does not support this function attribute");
  return invoke_api(id, CallKind::query, nullptr, [&](std::uint32_t) {
    if (function == nullptr) return CUDA_ERROR_INVALID_HANDLE;
    value = function->local_bytes;
    return CUDA_SUCCESS;
  });
}

int parse_number_after(std::string_view ptx, std::string_view prefix, int default_value) {
  const std::size_t index = ptx.find(prefix);
  return index != std::string_view::npos ? std::stoi(std::string(ptx.substr(index + prefix.size())))
                                         : default_value;
}

}  // namespace
}  // namespace fake

using fake::invoke_plain_api;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return invoke_plain_api(CUPTI_DRIVER_TRACE_CBID_cuModuleLoadData, [&] {
    const char* const ptx = static_cast<const char*>(image);
    *module =
        new CUmod_st{static_cast<std::uint16_t>(fake::parse_number_after(ptx, ".maxnreg ", 32)),
                     fake::parse_number_after(ptx, " array[", 0)};
    fake::notify_resource(CUPTI_CBID_RESOURCE_MODULE_LOADED, nullptr, fake::get_cubin(ptx));
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return invoke_plain_api(CUPTI_DRIVER_TRACE_CBID_cuModuleUnload, [&] {
    fake::unloaded_function = module->function;
    delete module;
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  CUfunction handle = std::exchange(fake::unloaded_function, nullptr);
  if (handle == nullptr) handle = new CUfunc_st{.record_name = strdup(name)};
  *handle = {name, handle->record_name, module->registers, module->local_bytes,
             &fake::get_counter_profile("copy")};
  *function = module->function = handle;
  return CUDA_SUCCESS;
}

/// Assigns `function` the counters and register count of the row `name` of counters.tsv.
extern "C" void fake_set_profile(CUfunction function, const char* name) {
  function->profile = &fake::get_counter_profile(name);
  function->registers =
      static_cast<std::uint16_t>(function->profile->at("launch__registers_per_thread"));
}

CUresult cuFuncSetAttribute(CUfunction /*function*/, CUfunction_attribute /*attribute*/,
                            int /*value*/) {
  return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  return fake::query_attribute(CUPTI_DRIVER_TRACE_CBID_cuFuncGetAttribute, *value, attribute,
                               fake::has_fault("kernel-handles") ? nullptr : function);
}

CUresult cuKernelGetAttribute(int* value, CUfunction_attribute attribute, CUkernel kernel,
                              CUdevice /*device*/) {
  return fake::query_attribute(CUPTI_DRIVER_TRACE_CBID_cuKernelGetAttribute, *value, attribute,
                               reinterpret_cast<CUfunction>(kernel));
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
