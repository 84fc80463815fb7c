#pragma once

#include <iconv.h>

#include <string>
#include <string_view>

namespace weir::cli {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

/// The UTF-16 or UTF-32 that a byte-order mark at the start of these bytes names, or else null.
const char* marked_encoding(std::string_view bytes);

/// Turns text into UTF-8, a piece at a time.
class Transcoder {
 public:
  explicit Transcoder(const char* encoding);
  Transcoder(const Transcoder&) = delete;
  Transcoder& operator=(const Transcoder&) = delete;
  ~Transcoder();

  /// Moves what is valid from the front of `bytes` to the end of `text`. False unless all that is
  /// left is the start of a character.
  bool convert(std::string& bytes, std::string& text);

 private:
  iconv_t converter_;
};

}  // namespace weir::cli
