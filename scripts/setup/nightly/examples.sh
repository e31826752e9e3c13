# The Python example agents, each with its own framework.
for example in langgraph adk; do
  venv "$example" "examples/$example/requirements.txt"
done
export COUNTERFOIL_TEST_LANGGRAPH_PYTHON=$CACHE/langgraph/bin/python
export COUNTERFOIL_TEST_ADK_PYTHON=$CACHE/adk/bin/python
