/* Opening ONNX Runtime's environment and sessions. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "sessions.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const OrtApi *lp_ort = NULL;

bool lp_ort_failed(OrtStatus *status, const char *subject) {
    if (!status) {
        return false;
    }
    fprintf(stderr, "error: %s: %s\n", subject, lp_ort->GetErrorMessage(status));
    lp_ort->ReleaseStatus(status);
    return true;
}

/* Give all sessions one arena, so that each segment works in memory that the last one left in the cache. */
static OrtStatus *share_arena(OrtEnv *environment) {
    OrtMemoryInfo *host = NULL;
    OrtStatus *status = lp_ort->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &host);
    if (!status) {
        status = lp_ort->CreateAndRegisterAllocator(environment, host, NULL);
        lp_ort->ReleaseMemoryInfo(host);
    }
    return status;
}

OrtEnv *lp_open_environment(void) {
    setenv("ORT_DISABLE_TELEMETRY", "1", 0);
    lp_ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    if (!lp_ort) {
        fprintf(stderr, "error: ONNX Runtime %s is older than the header that this program was compiled with\n",
                OrtGetApiBase()->GetVersionString());
        return NULL;
    }
    OrtEnv *environment = NULL;
    /* Errors are returned, and need not be logged too. */
    if (lp_ort_failed(lp_ort->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "layerplan", &environment), "ONNX Runtime")) {
        return NULL;
    }
    if (lp_ort_failed(lp_ort->DisableTelemetryEvents(environment), "ONNX Runtime") ||
        lp_ort_failed(share_arena(environment), "ONNX Runtime")) {
        lp_ort->ReleaseEnv(environment);
        return NULL;
    }
    return environment;
}

static OrtStatus *use_cuda(OrtSessionOptions *options, const lp_device *device) {
    OrtCUDAProviderOptionsV2 *cuda = NULL;
    OrtStatus *status = lp_ort->CreateCUDAProviderOptions(&cuda);
    if (status) {
        return status;
    }
    status = lp_ort->UpdateCUDAProviderOptions(cuda, device->option_keys, device->option_values, device->option_count);
    if (!status) {
        status = lp_ort->SessionOptionsAppendExecutionProvider_CUDA_V2(options, cuda);
    }
    lp_ort->ReleaseCUDAProviderOptions(cuda);
    return status;
}

static OrtStatus *use_tensorrt(OrtSessionOptions *options, const lp_device *device) {
    OrtTensorRTProviderOptionsV2 *tensorrt = NULL;
    OrtStatus *status = lp_ort->CreateTensorRTProviderOptions(&tensorrt);
    if (status) {
        return status;
    }
    status = lp_ort->UpdateTensorRTProviderOptions(tensorrt, device->option_keys, device->option_values,
                                                   device->option_count);
    if (!status) {
        status = lp_ort->SessionOptionsAppendExecutionProvider_TensorRT_V2(options, tensorrt);
    }
    lp_ort->ReleaseTensorRTProviderOptions(tensorrt);
    return status;
}

/* Add a provider that has no function of its own. ONNX Runtime knows such as QNN and XNNPACK by their capitals. */
static OrtStatus *use_by_name(OrtSessionOptions *options, const lp_device *device) {
    char name[32] = "";
    for (size_t i = 0; device->provider[i] && i + 1 < sizeof name; i++) {
        name[i] = (char)toupper((unsigned char)device->provider[i]);
    }
    return lp_ort->SessionOptionsAppendExecutionProvider(options, name, device->option_keys, device->option_values,
                                                         device->option_count);
}

static OrtStatus *use_provider(OrtSessionOptions *options, const lp_device *device) {
    if (!device->provider) {
        return lp_ort->CreateStatus(ORT_INVALID_ARGUMENT, "the workload does not say what this device is; "
                                                          "add it under `machine`, as in cpu:0, and export again");
    }
    if (strcmp(device->provider, "cpu") == 0) {
        /* Fixing a transformer's input shape brings this fusion on, which is slower on the CPU. */
        return lp_ort->AddSessionConfigEntry(options, "optimization.disable_specified_optimizers", "SkipLayerNormFusion");
    }
    /* An operator that fell back to the CPU would take another device's time. */
    OrtStatus *status = lp_ort->AddSessionConfigEntry(options, "session.disable_cpu_ep_fallback", "1");
    if (status) {
        return status;
    }
    if (strcmp(device->provider, "cuda") == 0) {
        return use_cuda(options, device);
    }
    if (strcmp(device->provider, "tensorrt") == 0) {
        return use_tensorrt(options, device);
    }
    if (strcmp(device->provider, "openvino") == 0) {
        return lp_ort->SessionOptionsAppendExecutionProvider_OpenVINO_V2(options, device->option_keys,
                                                                         device->option_values, device->option_count);
    }
    return use_by_name(options, device);
}

static bool configure(OrtSessionOptions *options, const lp_device *device, int threads) {
    static const char *const settings[][2] = {
        {"session.intra_op.allow_spinning", "0"}, /* idle threads would take other devices' cores */
        {"session.use_env_allocators", "1"},
        {"session.use_device_allocator_for_initializers", "1"}, /* the arena never shrinks */
    };
    for (size_t i = 0; i < sizeof settings / sizeof settings[0]; i++) {
        if (lp_ort_failed(lp_ort->AddSessionConfigEntry(options, settings[i][0], settings[i][1]), settings[i][0])) {
            return false;
        }
    }
    return !lp_ort_failed(lp_ort->SetIntraOpNumThreads(options, threads), device->name) &&
           !lp_ort_failed(use_provider(options, device), device->name);
}

OrtSession *lp_open_session(const OrtEnv *environment, const char *path, const lp_device *device, int threads) {
    OrtSessionOptions *options = NULL;
    OrtSession *session = NULL;
    if (lp_ort_failed(lp_ort->CreateSessionOptions(&options), path)) {
        return NULL;
    }
    if (configure(options, device, threads)) {
        lp_ort_failed(lp_ort->CreateSession(environment, path, options, &session), path);
    }
    lp_ort->ReleaseSessionOptions(options);
    return session;
}
