// test/oracle/text.h: what both plan formats spell alike.
#pragma once

#include <stdexcept>
#include <string>

namespace planverify::oracle {

enum class Buffer : char { Input = 'i', Output = 'o', Scratch = 's' };

inline void require(bool holds, const char* complaint) {
  if (!holds) throw std::invalid_argument(complaint);
}

inline Buffer bufferNamed(const std::string& name) {
  require(name == "i" || name == "o" || name == "s", "unknown buffer");
  return static_cast<Buffer>(name[0]);
}

inline char letterOf(Buffer buffer) { return static_cast<char>(buffer); }

inline bool isXml(const std::string& planText) {
  const auto first = planText.find_first_not_of(" \t\r\n");
  return first != std::string::npos && planText[first] == '<';
}

}  // namespace planverify::oracle
