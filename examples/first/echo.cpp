// `echo HOST:PORT` answers each command with itself, and `echo HOST:PORT TEXT` sends one.

#include <weir/connect.h>
#include <weir/run.h>

#include <iostream>

struct Say {
  static constexpr weir::Command<Say> type{"first.Say"};
  std::string text;
#ifdef WITH_LANGUAGE
  std::string language = "unknown";
  void serialize(auto& archive) { archive(text, language); }
#else
  void serialize(auto& archive) { archive(text); }
#endif
};

struct Echo {
  Say handle(const Say& said) const { return said; }
};

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const weir::ClientOptions options{.servers = {argv[1]}};
  if (argc == 2) return weir::run([](weir::ApplicationBuilder& app) { app.add(Echo{}); }, options);

  weir::Application application = weir::Application::start(weir::connect(options), {}).value();
#ifdef WITH_LANGUAGE
  const Say reply = application.request(Say{argv[2], "English"}).get().value();
  std::cout << reply.text << " in " << reply.language << '\n';
#else
  std::cout << application.request(Say{argv[2]}).get().value().text << '\n';
#endif
}
