#pragma once

#include <cstdint>
#include <cstring>
#include <string>

#include "collectors/cupti/injected/buffer_pool.hpp"
#include "collectors/cupti/injected/records.hpp"
#include "harness/util/files.hpp"

namespace perfcheck::test {

/// Synthetic kernel records, iterated by a real CUPTI and aggregated by the collector.
class RecordFeed {
 public:
  explicit RecordFeed(const std::string& cupti_file, const trace::Settings& settings = {})
      : ranges(settings),
        cupti_(trace::open_cupti(cupti_file)),
        file_(trace_directory.get_path()),
        reader_(file_, tables_, ranges, settings) {}

  TemporaryDirectory trace_directory;
  trace::RangeTracker ranges;

  /// Simulates the launch callback for the kernel `name`, and appends its activity record.
  void launch_kernel(const char* name, std::uint64_t start_ns, std::uint64_t duration_ns,
                     std::int32_t grid_size = 1, std::uint32_t stream_id = 7) {
    const std::uint16_t function_index = tables_.functions.find_or_insert(nullptr, name);
    tables_.correlations.insert_entry(++correlation_id_, ranges.get_scope(), function_index);
    tables_.functions.query_local_bytes(function_index, driver_);
    const CUpti_ActivityKernel9 record{.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                       .registersPerThread = 40,
                                       .start = start_ns,
                                       .end = start_ns + duration_ns,
                                       .streamId = stream_id,
                                       .gridX = grid_size,
                                       .gridY = 1,
                                       .gridZ = 1,
                                       .blockX = 128,
                                       .blockY = 1,
                                       .blockZ = 1,
                                       .localMemoryPerThread = 16,
                                       .correlationId = correlation_id_,
                                       .name = name};
    if (used_bytes_ + get_record_size() > trace::BufferPool::buffer_size) deliver_buffer();
    std::memcpy(&buffer_[used_bytes_], &record, sizeof record);
    used_bytes_ += get_record_size();
  }

  /// Delivers the current buffer without flushing, as when CUPTI has more buffers pending.
  void deliver_buffer() {
    reader_.read_buffer(cupti_, {buffer_, used_bytes_});
    pool_.release_buffer(buffer_, used_bytes_);
    buffer_ = pool_.acquire_buffer();
    used_bytes_ = 0;
  }

  /// Delivers the current buffer and flushes all pending records.
  void deliver_last_buffer() {
    deliver_buffer();
    reader_.flush_records();
  }

  [[nodiscard]] trace::Header& get_trace_header() { return file_.get_header(); }

 private:
  [[nodiscard]] std::size_t get_record_size() const {
    if (cupti_.version < 130000) return sizeof(CUpti_ActivityKernel9);
    return cupti_.version < 130100 ? sizeof(CUpti_ActivityKernel10)
                                   : sizeof(CUpti_ActivityKernel11);
  }

  Driver driver_{.get_function_attribute = [](int*, CUfunction_attribute, CUfunction) {
    return CUDA_ERROR_INVALID_HANDLE;
  }};
  trace::Cupti cupti_;
  trace::TraceFile file_;
  trace::LaunchTables tables_;
  trace::RecordReader reader_;
  trace::BufferPool pool_;
  std::uint8_t* buffer_ = pool_.acquire_buffer();
  std::size_t used_bytes_ = 0;
  std::uint32_t correlation_id_ = 0;
};

}  // namespace perfcheck::test
