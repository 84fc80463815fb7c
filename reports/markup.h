#pragma once

#include <string>
#include <string_view>

namespace weir::reports {

/// Any bytes as text for XML or HTML, in an element or a quoted attribute. Line feeds stay.
std::string as_markup(std::string_view text);

}  // namespace weir::reports
