weir_library(weir_base base/errors.cpp base/trace.cpp USES fmt::fmt tl::expected cereal::cereal)
