// test/refusal.h: the message with which a call refuses its arguments.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>

namespace planverify::test {

/// `accepted` if the call does not throw std::invalid_argument.
inline std::string refusal(const std::function<void()>& call) {
  try {
    call();
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "accepted";
}

}  // namespace planverify::test
