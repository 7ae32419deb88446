#include "plans/msccl/xml_document.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <string>

namespace planverify::plans::msccl {
namespace {

constexpr std::string_view kEmptyGpu = "<gpu/>";
constexpr std::size_t kNowhere = std::string_view::npos;

pugi::xml_parse_result parse(pugi::xml_document& document, std::string_view text) {
  // The runtimes decode no entities either.
  return document.load_buffer(text.data(), text.size(), pugi::parse_minimal, pugi::encoding_utf8);
}

// The length of the tag, comment or the like that `text` starts with; 0 if it never ends.
std::size_t markupLength(std::string_view text) {
  for (const auto& [opening, closing] :
       {std::pair<std::string_view, std::string_view>{"<!--", "-->"}, {"<![CDATA[", "]]>"}, {"<?", "?>"}}) {
    if (!text.starts_with(opening)) continue;
    const std::size_t end = text.find(closing, opening.size());
    return end == kNowhere ? 0 : end + closing.size();
  }
  // Nearly always, the first '>' is outside quotes; this loop, unlike the next, is vectorised.
  const std::size_t first = text.find('>');
  std::uint8_t quotes = 0;
  std::uint8_t apostrophes = 0;
  for (const char c : text.substr(0, first)) {
    quotes += c == '"' ? 1 : 0;
    apostrophes |= c == '\'' ? 1 : 0;
  }
  if (quotes % 2 == 0 && apostrophes == 0) return first + 1;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '>') return at + 1;
    if (text[at] == '"' || text[at] == '\'') at = std::min(text.find(text[at], at + 1), text.size());
  }
  return 0;
}

std::string_view nameIn(std::string_view tag) {
  tag.remove_prefix(tag[1] == '/' ? 2 : 1);
  return tag.substr(0, tag.find_first_of(" \t\r\n>"));
}

// Calls `found` with the bounds of each <gpu> under the root, and checks the nesting.
// It stops where tags do not match, and so leaves the parser to say what is wrong.
void findGpus(const Source& source, const std::function<void(std::size_t, std::size_t)>& found) {
  const std::string_view text = source.text();
  std::vector<std::string_view> open;
  for (std::size_t at = text.find('<'); at != kNowhere; at = text.find('<', at)) {
    const std::string_view tag = text.substr(at, markupLength(text.substr(at)));
    if (tag.empty()) return;
    at += tag.size();
    if (tag[1] == '/') {
      if (open.empty() || nameIn(open.back()) != nameIn(tag)) return;
      if (open.size() == 2 && nameIn(tag) == "gpu") found(open.back().data() - text.data(), at);
      open.pop_back();
    } else if (tag[1] != '!' && tag[1] != '?' && !tag.ends_with("/>")) {
      open.push_back(tag);
    }
    if (open.size() > input_limits::kNesting) {
      source.fail(
          idAt<Offset>(at - tag.size()),
          fmt::format("elements are nested more than {} deep, which no plan needs; check their closing tags",
                      input_limits::kNesting));
    }
  }
}

}  // namespace

XmlDocument::XmlDocument(const Source& source) : source_(source) {
  std::string outline;
  std::size_t copied = 0;
  findGpus(source, [&](std::size_t begin, std::size_t end) {
    outline += source.text().substr(copied, begin - copied);
    cuts_.push_back({outline.size(), begin, end});
    outline += kEmptyGpu;
    copied = end;
  });
  outline += source.text().substr(copied);
  if (const pugi::xml_parse_result result = parse(outline_, outline); !result)
    failAt(inSource(result.offset), result);
}

XmlElement XmlDocument::located(pugi::xml_node nodeOfOutline) const {
  const std::size_t start = nodeOfOutline.offset_debug() - 1;
  return {nodeOfOutline, inSource(start) - start};
}

void XmlDocument::forEachGpu(const std::function<void(XmlElement)>& visit) const {
  pugi::xml_document piece;
  for (const pugi::xml_node node : root().node.children("gpu")) {
    const XmlElement element = located(node);
    const auto cut = std::ranges::lower_bound(cuts_, indexOf(element.offset()), {}, &Cut::begin);
    if (cut == cuts_.end() || cut->begin != indexOf(element.offset())) {
      visit(element);
      continue;
    }
    const pugi::xml_parse_result result =
        parse(piece, source_.text().substr(cut->begin, cut->end - cut->begin));
    if (!result) failAt(cut->begin + result.offset, result);
    visit({piece.document_element(), cut->begin});
  }
}

std::size_t XmlDocument::inSource(std::size_t inOutline) const {
  const auto next = std::ranges::upper_bound(cuts_, inOutline, {}, &Cut::inOutline);
  if (next == cuts_.begin()) return inOutline;
  const Cut& last = *(next - 1);
  const std::size_t past = inOutline - last.inOutline;
  return past < kEmptyGpu.size() ? last.begin : last.end + past - kEmptyGpu.size();
}

void XmlDocument::failAt(std::size_t offset, const pugi::xml_parse_result& result) const {
  if (result.status == pugi::status_out_of_memory) throw std::bad_alloc();
  std::string reason = result.description();
  reason[0] = static_cast<char>(std::tolower(reason[0]));
  const std::string_view text = source_.text();
  const bool atEnd = text.find('<', offset + 1) == kNowhere && text.find("</algo>") == kNowhere;
  source_.fail(idAt<Offset>(std::min(offset, text.size())),
               fmt::format("not valid XML: {}; {}", reason,
                           atEnd ? "the file looks cut short, so write it again" : "mend the syntax here"));
}

}  // namespace planverify::plans::msccl
