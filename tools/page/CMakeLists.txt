# The page's frame, style and scripts become strings in the binary. The scripts share one scope, in this order.
set(scripts basics.js charts.js findings.js timeline.js machine.js times.js plan.js main.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS frame.html style.css ${scripts})

# The page's Content Security Policy admits its style and script by their SHA-256, in base64.
function(planverify_policy_hash result text)
  string(SHA256 hex "${text}")
  string(REGEX MATCHALL ... triples ${hex}00)
  set(digits "")
  foreach(triple IN LISTS triples)
    foreach(part "/ 64" "% 64")
      math(EXPR index "0x${triple} ${part}")
      string(SUBSTRING "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/" ${index} 1 digit)
      string(APPEND digits ${digit})
    endforeach()
  endforeach()
  string(REGEX REPLACE ".$" "=" digits ${digits})
  set(${result} ${digits} PARENT_SCOPE)
endfunction()

file(READ frame.html frame)
file(READ style.css style)
set(whole_script "")
set(script_literals "")
foreach(file IN LISTS scripts)
  file(READ ${file} text)
  string(APPEND whole_script "${text}")
  string(APPEND script_literals "R\"file(${text})file\",\n")
endforeach()
planverify_policy_hash(style_hash "${style}")
planverify_policy_hash(script_hash "${whole_script}")
file(CONFIGURE OUTPUT page_files.cpp @ONLY CONTENT [[
#include "tools/page/files.h"

const planverify::tools::PageFiles planverify::tools::kPageFiles{
R"file(@frame@)file", R"file(@style@)file", "@style_hash@", {@script_literals@}, "@script_hash@", "@PROJECT_VERSION@"};
]])

set(sources finding_pictures.cpp page.cpp time_pictures.cpp)
target_sources(planverify_tools PRIVATE ${sources} ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp)
set_source_files_properties(${sources} TARGET_DIRECTORY planverify_tools PROPERTIES COMPILE_OPTIONS -O1)
