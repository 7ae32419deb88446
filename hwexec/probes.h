// hwexec/probes.h: small programs that each time one primitive, for calibration.
#pragma once

#include <string>
#include <vector>

#include "hwexec/replay.h"

namespace planverify::hwexec {

/// Takes no input, and is the same program at any size.
struct Probe {
  std::string_view name;
  std::string_view parameter;  ///< The machine parameter that it pins down, if there is one.
  plans::Program program;
  std::int64_t repeats = 1;  ///< Of the primitive, in one launch.
  Bytes payload;             ///< In one launch, if it measures a rate.
};

/// An order in which each probe depends mostly on the parameters of earlier ones. A probe's two ranks go on
/// two devices if `twoDevices`, and otherwise share one.
[[nodiscard]] std::vector<Probe> makeProbes(const Backend& backend, bool twoDevices, bool brief);

/// How much the probes of a whole device move at a time: enough to leave the caches.
[[nodiscard]] Bytes bulkBytes(const Backend& backend, bool brief);

/// One copy within device 0 by the backend's own means: cudaMemcpyAsync, hipMemcpyAsync or memmove.
[[nodiscard]] Measurement timeNativeCopy(Backend& backend, Bytes size, std::uint32_t samples);

}  // namespace planverify::hwexec
