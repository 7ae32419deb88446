#include "plans/read.h"

#include <algorithm>

#include "plans/msccl/read.h"
#include "plans/mscclpp/read.h"

namespace planverify::plans {

Plan readPlan(const std::shared_ptr<const Source>& source) {
  const std::string_view text = source->text();
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos)
    source->fail({}, "the file is empty; expected an MSCCL++ JSON or MSCCL XML plan");
  if (text.substr(0, 8).find('\0') != std::string_view::npos) {
    source->fail(
        {},
        "the file is compressed, binary, or UTF-16 with no byte-order mark; unpack it, or save it as UTF-8");
  }
  if (text[first] == '{') return {source, mscclpp::read(*source)};
  if (text[first] == '<') return {source, msccl::read(*source)};
  source->fail(idAt<Offset>(first),
               "expected '{' to open an MSCCL++ JSON plan or '<' to open an MSCCL XML plan, found " +
                   quote(text.substr(first, text.find('\n', first) - first)));
}

}  // namespace planverify::plans
