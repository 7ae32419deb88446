// test/plans/samples.h: small plans of each format, and ways to edit and read them.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include "plans/read.h"

namespace planverify::plans::samples {

/// Rank 0 hands its input to rank 1.
inline constexpr const char* kFirstGeneration =
    R"({"name": "pass", "collective": "broadcast", "protocol": "Simple", "inplace": true,
"gpus": [
{"id": 0, "inputChunks": 1, "outputChunks": 0, "scratchChunks": 0, "chunkGroups": 1,
 "channels": [{"srcbuff": "i", "dstbuff": "i", "type": "sm", "connectedTo": [1]}],
 "threadblocks": [{"id": 0, "channels": [{"src": "i", "dst": "i", "ctype": "sm", "cids": [0]}], "ops": [
  {"name": "put", "ctype": "sm", "cnt": 1, "o_buff": {"src": "i", "dst": "i"},
   "o_cids": [{"id": 0, "off": 0}], "srcs": [{"buff": "i", "off": 0}]},
  {"name": "nop"},
  {"name": "signal", "ctype": "sm", "o_buff": {"src": "i", "dst": "i"}, "o_cids": [{"id": 0, "off": 0}]}]}]},
{"id": 1, "inputChunks": 1, "outputChunks": 0, "scratchChunks": 0, "chunkGroups": 1,
 "channels": [{"srcbuff": "i", "dstbuff": "i", "type": "sm", "connectedTo": [0]}],
 "threadblocks": [{"id": 0, "channels": [{"src": "i", "dst": "i", "ctype": "sm", "cids": [0]}], "ops": [
  {"name": "wait", "ctype": "sm", "i_buff": {"src": "i", "dst": "i"}, "i_cids": [{"id": 0, "off": 0}]}]}]}]}
)";

/// One rank copies its input in a pipeline.
inline constexpr const char* kSecondGeneration =
    R"({"name": "copy", "collective": "allreduce", "protocol": "Simple", "inplace": false,
"gpus": [
{"id": 0, "input_chunks": 1, "output_chunks": 1, "scratch_chunks": 0, "channels": [], "remote_buffers": [],
 "threadblocks": [{"id": 0, "channels": [], "ops": [
  {"name": "pipeline", "iter_context": {"unit_size": 1024, "num_chunks": 1}, "ops": [
   {"name": "copy", "src_buff": [{"type": "i", "index": 0, "size": 1}],
    "dst_buff": [{"type": "o", "index": 0, "size": 1}]}]}]}]}]}
)";

inline constexpr const char* kXml =
    R"(<algo name="pass" proto="Simple" nchannels="1" nchunksperloop="1" ngpus="2" coll="broadcast" inplace="1">
  <gpu id="0" i_chunks="1" o_chunks="0" s_chunks="0">
    <tb id="0" send="1" recv="-1" chan="0">
      <step s="0" type="s" srcbuf="i" srcoff="0" dstbuf="i" dstoff="0" cnt="1" depid="-1" deps="-1" hasdep="0"/>
    </tb>
  </gpu>
  <gpu id="1" i_chunks="1" o_chunks="0" s_chunks="0">
    <tb id="0" send="-1" recv="0" chan="0">
      <step s="0" type="r" srcbuf="i" srcoff="0" dstbuf="i" dstoff="0" cnt="1" depid="-1" deps="-1" hasdep="0"/>
    </tb>
  </gpu>
</algo>
)";

/// Replaces the first occurrence, which must exist.
[[nodiscard]] inline std::string edited(std::string text, std::string_view from, std::string_view to) {
  const std::size_t at = text.find(from);
  if (at == std::string::npos) throw std::logic_error("the sample lacks " + std::string(from));
  return text.replace(at, from.size(), to);
}

[[nodiscard]] inline Plan readText(std::string text) {
  return readPlan(std::make_shared<Source>("plan", std::move(text)));
}

}  // namespace planverify::plans::samples
