# The Python module's tests, and the SDKs that its examples hand a library to.
pip_install pytest pydantic openai anthropic langgraph langchain-openai
command -v psql >/dev/null || apt_install postgresql-client
# As in the wheel, the module takes Python's symbols from the interpreter that loads it.
export PYO3_BUILD_EXTENSION_MODULE=1
