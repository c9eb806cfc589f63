#pragma once

#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <string>

#include "harness/report/messages.hpp"
#include "tests/support/diagnostic_matchers.hpp"

namespace perfcheck::test {

using Catch::Approx;

inline auto has_text(const std::string& text) { return Catch::Matchers::ContainsSubstring(text); }

}  // namespace perfcheck::test
