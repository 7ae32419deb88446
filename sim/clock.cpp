#include "sim/clock.h"

#include <cmath>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <stdexcept>
#include <systemc>
#include <utility>

/// libsystemc's own main() refers to this. Programs define main() themselves, so it never runs. It is weak
/// for those that link this library and have their own.
[[gnu::weak]] int sc_main(int /*argc*/, char* /*argv*/[]) { return EXIT_FAILURE; }

namespace planverify::sim {
namespace {

[[noreturn]] void failTooLong() {
  throw std::range_error("the simulated time is too long; the limit is a day");
}

/// SystemC cannot add modules after its first start, so one module with one method serves every run.
class Driver : public sc_core::sc_module {
 public:
  SC_HAS_PROCESS(Driver);
  explicit Driver(const sc_core::sc_module_name& moduleName) : sc_module(moduleName) {
    SC_METHOD(step);
    sensitive << due_;
    dont_initialize();
  }

  void run(const Model& model) {
    model_ = &model;
    origin_ = sc_core::sc_time_stamp();
    // A delay past the end of SystemC's time would fire at once, with no error.
    if ((sc_core::sc_max_time() - origin_).value() < static_cast<std::uint64_t>(kLongestRun.count()))
      failTooLong();
    due_.notify(sc_core::SC_ZERO_TIME);
    sc_core::sc_start();
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  void step() {
    try {
      // SystemC's default resolution is Duration's picosecond.
      const Duration now((sc_core::sc_time_stamp() - origin_).value());
      const Duration next = (*model_)(now);
      if (next == kNever) return;
      if (next > kLongestRun) failTooLong();
      due_.notify(sc_core::sc_time::from_value((next - now).count()));
    } catch (...) {
      failure_ = std::current_exception();  // One that reached the kernel would end it for good.
    }
  }

  sc_core::sc_event due_;
  sc_core::sc_time origin_;
  const Model* model_ = nullptr;
  std::exception_ptr failure_;
};

Driver* makeQuietDriver() {
  setenv("SYSTEMC_DISABLE_COPYRIGHT_MESSAGE", "1", 1);
  for (const auto severity : {sc_core::SC_INFO, sc_core::SC_WARNING}) {
    sc_core::sc_report_handler::set_actions(severity, sc_core::SC_DO_NOTHING);
  }
  return new Driver("planverify");  // Lives as long as the kernel, which is never torn down.
}

}  // namespace

Duration fromTicks(double ticks) {
  if (!(ticks <= static_cast<double>(kLongestRun.count()))) failTooLong();
  return Duration(static_cast<std::int64_t>(std::ceil(ticks)));
}

void runToEnd(const Model& model) {
  static std::mutex kernel;
  const std::scoped_lock lock(kernel);
  static Driver* const driver = makeQuietDriver();
  driver->run(model);
}

}  // namespace planverify::sim
