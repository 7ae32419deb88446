// tools/page/files.h: the page's fixed parts, which the build makes from the files beside this one.
#pragma once

#include <initializer_list>
#include <string_view>

namespace planverify::tools {

struct PageFiles {
  std::string_view frame;  ///< A format string.
  std::string_view style;
  std::string_view styleHash;
  std::initializer_list<std::string_view> scripts;
  std::string_view scriptHash;
  std::string_view version;
};

extern const PageFiles kPageFiles;

}  // namespace planverify::tools
