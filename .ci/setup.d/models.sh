# A real model server, and a model small enough to run in a test.
models_home="$CI_TOOLS/models"
if [ ! -x "$models_home/llama/bin/llama-server" ]; then
    micromamba create --yes --quiet --prefix "$models_home/llama" --channel conda-forge 'llama.cpp=*=cpu*'
fi
if [ ! -f "$models_home/smollm.gguf" ]; then
    pip_install gguf huggingface_hub ml_dtypes numpy safetensors
    hf download HuggingFaceTB/SmolLM2-135M-Instruct config.json tokenizer.json tokenizer_config.json model.safetensors \
        --quiet --local-dir "$models_home/source"
    python ../shared/tools/smollm_to_gguf.py "$models_home/source" "$models_home/source/f16.gguf"
    "$models_home/llama/bin/llama-quantize" "$models_home/source/f16.gguf" "$models_home/source/q8.gguf" Q8_0 >/dev/null 2>&1
    mv "$models_home/source/q8.gguf" "$models_home/smollm.gguf"
    rm -r "$models_home/source"
fi
export SKILLWAY_TEST_LLAMA_SERVER="$models_home/llama/bin/llama-server"
export SKILLWAY_TEST_GGUF="$models_home/smollm.gguf"
