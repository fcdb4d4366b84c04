registry_databases: [appliance, mlflow]
registry_mlflow_port: 5001
# The socket's peer authentication stands in for a password.
registry_mlflow_database: postgresql+psycopg:///mlflow?host=/run/postgresql
