#include "tests/process/authority.h"

#include <cstdlib>
#include <stdexcept>

namespace weir::test {

Authority::Authority() {
  constexpr std::string_view kOpening = "```sh\n";
  const std::string manual = read_file(WEIR_SECURITY_MANUAL);
  const std::size_t opening = manual.find(kOpening, manual.find("## Certificates"));
  if (opening == std::string::npos) throw std::runtime_error("the manual has no commands");
  const std::size_t start = opening + kOpening.size();
  shell(manual.substr(start, manual.find("```", start) - start));
}

void Authority::shell(const std::string& commands) const {
  const char* search_path = std::getenv("PATH");
  Child child({"sh", "-ec", "cd \"$0\"\n" + commands, files_.path()},
              {std::string("PATH=") + (search_path != nullptr ? search_path : "/usr/bin")});
  if (child.wait() != 0) throw std::runtime_error(commands + ":\n" + child.err());
}

}  // namespace weir::test
