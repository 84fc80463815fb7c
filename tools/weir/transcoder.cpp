#include "tools/weir/transcoder.h"

#include <cerrno>
#include <cstdint>
#include <system_error>

namespace weir::cli {

const char* marked_encoding(std::string_view bytes) {
  using namespace std::string_view_literals;
  if (bytes.starts_with("\xff\xfe\0\0"sv)) return "UTF-32LE";
  if (bytes.starts_with("\0\0\xfe\xff"sv)) return "UTF-32BE";
  if (bytes.starts_with("\xfe\xff")) return "UTF-16BE";
  return bytes.starts_with("\xff\xfe") ? "UTF-16LE" : nullptr;
}

Transcoder::Transcoder(const char* encoding) : converter_(::iconv_open("UTF-8", encoding)) {
  if (reinterpret_cast<std::intptr_t>(converter_) != -1) return;
  throw std::system_error(errno, std::generic_category(), std::string("cannot read ") + encoding);
}

Transcoder::~Transcoder() { ::iconv_close(converter_); }

bool Transcoder::convert(std::string& bytes, std::string& text) {
  std::size_t left = bytes.size();
  std::size_t room = 2 * left;
  text.resize(text.size() + room);
  char* from = bytes.data();
  char* to = text.data() + text.size() - room;
  ::iconv(converter_, &from, &left, &to, &room);
  const bool valid = left == 0 || errno == EINVAL;
  text.resize(text.size() - room);
  bytes.erase(0, bytes.size() - left);
  return valid;
}

}  // namespace weir::cli
