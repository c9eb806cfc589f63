#include "harness/process/programs.hpp"

namespace perfcheck {

bool is_installed(const std::string& program, Command context) {
  context.arguments = {"/bin/sh", "-c", R"(command -v "$0")", program};
  return run_command(context, {}).has_succeeded();
}

}  // namespace perfcheck
