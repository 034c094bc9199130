listen: 127.0.0.1:3000
database:
  host: db.example.com
  port: 5433
