# make && ./demo 10                                   runs the table with callback.c
# make onnx_demo ONNXRUNTIME=DIR && ./onnx_demo 10    runs it with ONNX Runtime, if the workload has models
# make CC=g++                                         compiles the same files as C++

LANGUAGE = $(if $(findstring ++,$(CC)),-x c++ -std=c++11,-std=c99)
CFLAGS ?= $(LANGUAGE) -O2 -g -Wall -Wextra -pedantic

DISPATCHER = clock.c cores.c dispatcher.c jobs.c schedule.c
HEADERS = $(wildcard *.h onnx/*.h)

# The folder that holds ONNX Runtime's include/ and lib/. Its builds keep the header in one of three places.
ONNXRUNTIME ?= /usr/local
ONNX_CPPFLAGS = -isystem "$(ONNXRUNTIME)/include" -isystem "$(ONNXRUNTIME)/include/onnxruntime" \
	-isystem "$(ONNXRUNTIME)/include/onnxruntime/core/session"
ONNX_LIBRARIES = $$(cd "$(ONNXRUNTIME)" && pwd)/lib
ONNX_LDLIBS = -L"$(ONNX_LIBRARIES)" -Wl,-rpath,"$(ONNX_LIBRARIES)" -lonnxruntime

demo: main.c callback.c $(DISPATCHER) $(HEADERS) Makefile
	$(CC) $(CPPFLAGS) $(CFLAGS) -pthread $(filter %.c,$^) $(LDFLAGS) $(LDLIBS) -o $@

onnx_demo: main.c onnx/callback.c onnx/segments.c onnx/sessions.c $(DISPATCHER) $(HEADERS) Makefile
	$(CC) $(CPPFLAGS) $(ONNX_CPPFLAGS) $(CFLAGS) -pthread $(filter %.c,$^) $(LDFLAGS) $(ONNX_LDLIBS) $(LDLIBS) -o $@

.PHONY: clean
clean:
	rm -f demo onnx_demo
