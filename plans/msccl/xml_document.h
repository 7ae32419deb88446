// plans/msccl/xml_document.h: parses a plan one rank at a time. A tree of it all is four times the file's
// size.
#pragma once

#include <functional>
#include <pugixml.hpp>
#include <string_view>
#include <vector>

#include "plans/source.h"

namespace planverify::plans::msccl {

struct XmlElement {
  pugi::xml_node node;
  std::size_t origin = 0;  ///< What to add to an offset in the node's tree to get one in the source.

  [[nodiscard]] Offset offset() const { return idAt<Offset>(origin + node.offset_debug() - 1); }
};

/// Members throw InputError on malformed XML. The source must outlive the document.
class XmlDocument {
 public:
  explicit XmlDocument(const Source& source);

  /// Its <gpu> children can be counted, but only forEachGpu gives their content.
  [[nodiscard]] XmlElement root() const { return located(outline_.document_element()); }
  [[nodiscard]] XmlElement located(pugi::xml_node nodeOfOutline) const;

  /// An element lasts only for its call.
  void forEachGpu(const std::function<void(XmlElement)>& visit) const;

 private:
  /// A <gpu> element that the outline has empty.
  struct Cut {
    std::size_t inOutline = 0;
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  [[nodiscard]] std::size_t inSource(std::size_t inOutline) const;
  [[noreturn]] void failAt(std::size_t offset, const pugi::xml_parse_result& result) const;

  const Source& source_;
  std::vector<Cut> cuts_;
  pugi::xml_document outline_;
};

}  // namespace planverify::plans::msccl
