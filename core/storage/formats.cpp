#include "core/storage/formats.h"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <array>
#include <charconv>

#include "core/base/assert.h"

namespace weir::storage {
namespace {

constexpr std::string_view kDraftSuffix = ".draft";

/// A file's checksum misses a flip in its version if the same bit flips near its end. So from 3 on
/// a version stands in both halves of its field, and such damage cannot pass for a newer format.
constexpr std::uint32_t stored_version(std::uint32_t version) {
  return version < 3 ? version : version * 0x10001U;
}

std::optional<std::uint64_t> number_after(std::string_view prefix, std::string_view name) {
  if (!name.starts_with(prefix)) return std::nullopt;
  std::uint64_t number = 0;
  const auto parsed =
      std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
  return parsed.ec == std::errc() ? std::optional(number) : std::nullopt;
}

/// Formats on the stack, so that the name's string is allocated once.
std::string format_name(const auto& format, const auto&... parts) {
  std::array<char, 64> name;  // The longest has two numbers of twenty digits.
  return {name.data(), fmt::format_to(name.data(), format, parts...)};
}

}  // namespace

std::string preamble(Format format) {
  WEIR_ASSERT(format.tag.size() == 4);
  std::string bytes = fmt::format(FMT_COMPILE("weir{}...."), format.tag);
  store(&bytes[8], stored_version(format.version));
  return bytes;
}

void cover_preamble(std::string& file) {
  WEIR_ASSERT(file.size() >= kPreambleBytes + kFrameHeaderBytes);
  char* checksum = &file[kPreambleBytes + 4];
  store(checksum, load<std::uint32_t>(checksum) ^ crc32c({file.data(), kPreambleBytes}));
}

Result<void> check_sealed(std::string_view file, Format format, std::string_view bytes) {
  if (bytes.size() < kPreambleBytes + kFrameHeaderBytes ||
      bytes.substr(0, 8) != preamble(format).substr(0, 8)) {
    return fail(damaged(file, "it does not start as Weir's files do"));
  }
  const std::string_view frame = bytes.substr(kPreambleBytes);
  if (frame_size(frame) != frame.size() ||
      load<std::uint32_t>(frame.data() + 4) !=
          (crc32c(frame.substr(kFrameHeaderBytes)) ^ crc32c(bytes.substr(0, kPreambleBytes)))) {
    return fail(damaged(file, "it fails its checksum"));
  }
  const auto stored = load<std::uint32_t>(bytes.data() + 8);
  const std::uint32_t version = stored & 0xffffU;
  if (version == 0 || stored != stored_version(version)) {
    return fail(damaged(file, "its version is not one that Weir writes"));
  }
  if (version > format.version) {
    return fail(ErrorCode::incompatible,
                fmt::format("the file '{}' has format version {}, and this build reads up to {}; "
                            "use a newer one",
                            file, version, format.version));
  }
  return {};
}

Error damaged(std::string_view file, std::string_view how) {
  return {ErrorCode::corrupt, fmt::format("the file '{}' is damaged: {}", file, how)};
}

std::string log_name(LogFileNumber number) {
  return format_name(FMT_COMPILE("log-{:012}"), number.value);
}

std::string checkpoint_name(GroupId group) {
  return format_name(FMT_COMPILE("group-{}.checkpoint"), group.value);
}

std::string records_name(GroupId group) {
  return format_name(FMT_COMPILE("group-{}.records"), group.value);
}

std::string_view extension_of(FileKind kind) {
  if (kind == FileKind::table) return "table";
  return kind == FileKind::segment ? "segment" : "index";
}

std::string file_name(GroupId group, FileId file) {
  return format_name(FMT_COMPILE("group-{}-{:016}.{}"), group.value, file.number,
                     extension_of(file.kind));
}

std::string draft_name(std::string_view name) {
  std::string draft;
  draft.reserve(name.size() + kDraftSuffix.size());
  draft.append(name).append(kDraftSuffix);
  return draft;
}

std::optional<LogFileNumber> parse_log_name(std::string_view name) {
  const std::optional<std::uint64_t> number = number_after("log-", name);
  if (!number || log_name(LogFileNumber(*number)) != name) return std::nullopt;
  return LogFileNumber(*number);
}

std::optional<GroupId> parse_group_name(std::string_view name) {
  const std::optional<std::uint64_t> number = number_after("group-", name);
  if (!number) return std::nullopt;
  const GroupId group(*number);
  const std::uint64_t file =
      number_after(format_name(FMT_COMPILE("group-{}-"), group.value), name).value_or(0);
  const bool ours =
      name == checkpoint_name(group) || name == file_name(group, {file, FileKind::segment}) ||
      name == file_name(group, {file, FileKind::index}) ||
      name == file_name(group, {file, FileKind::table}) || name == records_name(group);
  return ours ? std::optional(group) : std::nullopt;
}

bool is_draft(std::string_view name) { return name.ends_with(kDraftSuffix); }

}  // namespace weir::storage
