#pragma once

#include <span>

#include "harness/model/diagnosis.hpp"
#include "harness/report/document.hpp"

namespace perfcheck {

[[nodiscard]] Document make_doctor_report(std::span<const MachineFinding> findings);

}  // namespace perfcheck
