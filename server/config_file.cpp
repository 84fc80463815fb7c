#include "server/config_file.h"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <sstream>
#include <utility>

#include "server/terminal/text_file.h"

namespace weir::server {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

std::string unknown_key(std::string_view key, const toml::node& value,
                        const std::vector<Setting>& settings) {
  if (value.is_table()) return fmt::format("there is no section [{}]; keys stand at the top", key);
  std::string lower(key.substr(0, 64));
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  const auto nearest = std::ranges::min_element(
      settings, {}, [&](const Setting& setting) { return edit_distance(lower, setting.name); });
  return fmt::format("unknown key '{}'; the nearest known key is '{}'", key, nearest->name);
}

/// Blanks around a line mean nothing, but TOML takes only the ASCII ones.
std::vector<std::string> trimmed_lines(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.emplace_back(trimmed(line));
  return lines;
}

/// The parser's error says what it expected. This hint says what the writer most likely did.
std::string_view likely_mistake(std::string_view line) {
  const auto has = [&](std::string_view part) { return line.find(part) != std::string_view::npos; };
  if (has("\u201c") || has("\u201d") || has("\u2018") || has("\u2019")) {
    return "; the line has curly quotes, and TOML takes straight ones";
  }
  if (has("\u00a0") || has("\u202f") || has("\u200b") || has("\ufeff")) {
    return "; the line has a no-break or zero-width space";
  }
  if (has("\u2013") || has("\u2014")) return "; the line has a long dash in place of a hyphen";
  if (has("\\")) return "; put a text with backslashes in single quotes";
  if (line.starts_with(';') || line.starts_with("//")) return "; a comment starts with #";
  if (line.starts_with("```")) return "; remove the Markdown fence around the settings";
  if (!has("=")) return "; a setting is written as key = \"value\"";
  if (!has("\"") && !has("'")) return "; anything but a plain number, true or false needs quotes";
  return "";
}

Result<std::string> scalar_text(const toml::node& value) {
  if (const auto* text = value.as_string()) return std::string(trimmed(text->get()));
  if (const auto* number = value.as_integer()) return std::to_string(number->get());
  if (const auto* toggle = value.as_boolean()) return toggle->get() ? "true" : "false";
  return fail(ErrorCode::invalid_argument,
              "the value must be a text in quotes, a whole number, true or false");
}

/// The value as the text that its flag would take. A list may be an array, or a table of its pairs.
Result<std::string> flag_text(const toml::node& value, const Setting& setting,
                              const std::filesystem::path& folder) {
  if (setting.kind == Setting::Kind::list && !value.is_value()) {
    std::vector<std::pair<std::string, const toml::node*>> parts;
    if (const auto* array = value.as_array()) {
      for (const toml::node& part : *array) parts.emplace_back("", &part);
    } else {
      for (const auto& [key, part] : *value.as_table()) {
        parts.emplace_back(std::string(key.str()) + '=', &part);
      }
    }
    std::string joined;
    for (const auto& [prefix, part] : parts) {
      Result<std::string> text = scalar_text(*part);
      if (!text) return text;
      joined += prefix + *text + ',';
    }
    return joined;
  }
  Result<std::string> text = scalar_text(value);
  if (!text || text->empty() || setting.kind != Setting::Kind::path) return text;
  return (folder / *text).string();
}

}  // namespace

Result<std::set<std::string>> apply_config_file(const std::string& path,
                                                const std::vector<Setting>& settings) {
  const Result<std::string> text = read_text(path);
  if (!text) return fail(text.error());
  const auto mistake = [&](const toml::source_region& where, std::string_view what) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("{}, line {}: {}", path, where.begin.line, what));
  };

  const std::vector<std::string> lines = trimmed_lines(*text);
  std::string document;
  for (const std::string& line : lines) document += line + '\n';
  toml::table table;
  try {
    table = toml::parse(document);
  } catch (const toml::parse_error& error) {
    const std::size_t index = error.source().begin.line - std::size_t{1};
    return mistake(error.source(),
                   fmt::format("{}{}", error.description(),
                               index < lines.size() ? likely_mistake(lines[index]) : ""));
  }

  // An empty file is more often a failed copy than a wish for a single node with the defaults.
  if (table.empty()) print_warning(path + " holds no settings");
  std::set<std::string> given;
  for (const auto& [key, value] : table) {
    const auto setting = std::ranges::find(settings, trimmed(key.str()), &Setting::name);
    if (setting == settings.end()) {
      return mistake(key.source(), unknown_key(key.str(), value, settings));
    }
    if (!given.insert(setting->name).second) {
      return mistake(key.source(), fmt::format("'{}' is set twice", setting->name));
    }
    const Result<void> applied =
        flag_text(value, *setting, std::filesystem::path(path).parent_path())
            .and_then(setting->set);
    if (!applied) {
      return mistake(key.source(), fmt::format("{}: {}", setting->name, applied.error().message));
    }
  }
  return given;
}

std::string as_config_file(const std::vector<Setting>& settings) {
  std::ostringstream file;
  for (const Setting& setting : settings) {
    const std::string text = setting.get();
    if (text.empty()) continue;
    file << setting.name << " = ";
    if (setting.kind == Setting::Kind::toggle) {
      file << text << '\n';
    } else {
      const toml::value<std::string> quoted(text);
      file << toml::toml_formatter(quoted, toml::format_flags::allow_unicode_strings) << '\n';
    }
  }
  return std::move(file).str();
}

}  // namespace weir::server
