#pragma once

#include <dlfcn.h>

namespace perfcheck {

/// Sets `function` to the symbol `name` of the `dlopen` handle `library`. Returns false if the
/// symbol is missing.
template <typename Function>
bool bind_symbol(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  return function != nullptr;
}

}  // namespace perfcheck
