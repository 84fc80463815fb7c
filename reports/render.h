#pragma once

#include <string>

#include "weir/result.h"

namespace weir::reports {

/// Whether the name ends in .dot, .svg or .png.
Result<void> check_format(const std::string& path);

/// Writes the picture in that format. The last two need Graphviz's `dot` on the PATH.
Result<void> render(const std::string& dot, const std::string& path);
/// The same as an element for a page.
Result<std::string> inline_svg(const std::string& dot);

Result<void> write_file(const std::string& path, const std::string& contents);

}  // namespace weir::reports
