# make fuzz and fuzz-quick. Included by the Makefile.

.PHONY: fuzz fuzz-quick

# All targets are one program.
FUZZ_SECONDS = 60
FUZZ_CC     := $(shell command -v clang-14 || echo clang)
FUZZ_FLAGS   = $(SANITIZE) -gline-tables-only -ffunction-sections
FUZZER       = $(BUILD)/fuzz/fuzzer
# What the targets reach. The link names any file that is missing here.
FUZZED      := $(BUILD)/embedded.c $(filter-out common/kafka% common/http_client.c common/curl_util.c,$(COMMON)) \
               $(call sources,warden/policy executor/filter) warden/mcp/rpc.c \
               $(filter-out %/main.c,$(call sources,warden/hook)) \
               warden/present/describe_changes.c warden/model/packed_text.c warden/audit/typed_time.c \
               $(patsubst %,warden/authoring/%.c,rules_draft declaration inferred_type \
                   inferred_type_write schema_import schema_import_type yaml_write) \
               warden/web/template.c warden/present/scripts.c warden/notify/slack/button_press.c \
               $(patsubst %,executor/%.c,mcp/sse mcp/rpc_client mcp/reply mcp/content mcp/mend \
                   report/report report/kept \
                   report/capture report/streams file_tool/lossy_write host/secrets schema_check \
                   archive/read changes/entry changes/plan image/untar system/beneath system/path_fd) \
               warden/oidc/id_token.c warden/oidc/claims.c \
               $(wildcard executor/staging/git_*.c) executor/staging/layer.c executor/staging/journal.c \
               executor/database/column_flow.c executor/database/definition.c \
               executor/database/null_masked.c \
               $(patsubst %,executor/system/%.c,dir kernel_file tree) \
               $(patsubst %,executor/egress/%.c,connection_log door http_message refusals sni) \
               $(patsubst %,executor/sandbox/%.c,denials sandbox sandbox_spec pinned) \
               $(patsubst %,executor/sandbox/microvm/%.c,fuse_ops fuse_server inode_table mux protocol)

$(BUILD)/fuzz/%.o: %.c
	@mkdir -p $(@D)
	@echo "CC   $< (fuzzer)"
	@$(FUZZ_CC) $(SOURCE) -MMD -MP $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -c -o $@ $<

$(BUILD)/fuzz/all.a: $(call objects,fuzz,$(FUZZED))
$(FUZZER): $(call objects,fuzz,$(wildcard tests/fuzz/*.c)) $(BUILD)/fuzz/all.a
	@$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer -Wl,--as-needed,--gc-sections -o $@ $^ $(LIBS)

fuzz: $(FUZZER)
	@tests/fuzz/run.sh $< $(FUZZ_SECONDS) $(TARGETS)

fuzz-quick: $(FUZZER)
	@tests/fuzz/run.sh $< quick $(TARGETS)
